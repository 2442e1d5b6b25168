"""Sets a project up for compatgrid: a first matrix file, a workflow, and a schema for editors."""
