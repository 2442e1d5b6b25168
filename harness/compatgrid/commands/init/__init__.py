"""`init`, which sets a project up: a first matrix file, a workflow, and a schema for editors."""
