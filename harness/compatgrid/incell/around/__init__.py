"""What runs around the runner, for the jobs that need it. Only those get this folder, or have it in their keys."""
