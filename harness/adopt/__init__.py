"""What lets a project take compatgrid up: a first matrix file, a workflow, and a schema for editors."""
