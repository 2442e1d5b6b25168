"""The list of commands in `compatgrid --help`. It is written out here, so that the list imports none of them."""

from itertools import chain

# Each is the function `command` in the module of that name, and its docstring starts with this sentence.
COMMANDS_BY_TASK = {
    "Make a grid": {
        "init": "Write a first matrix file for the project in this folder.",
        "plan": "List the cells, and what it would cost to run them.",
        "run": "Run cells and print their grid.",
    },
    "Read the results": {
        "report": "Tabulate what is recorded, without cells that have left the matrix file.",
        "diff": "Show regressions, fixes and new cells, with the packages that changed.",
        "show": "Show a recorded cell: its lock, log and error, and the command that runs it again.",
        "explain": "State the shortest rule that says which versions fail.",
        "check": "Say whether an environment has a recorded failure, and the smallest change that fixes it.",
    },
    "Find the cause of a failure": {
        "fix": "Find the smallest change of versions that makes a script pass.",
        "bisect": "Name the release that broke a scenario, or that fixed it.",
        "map": "Chart whole ranges of releases with few runs.",
        "shell": "Open a shell inside a cell, with the versions that were recorded.",
        "repro": "Write a folder that reproduces a cell with plain Docker.",
    },
    "Prepare a release": {
        "bounds": "Find the oldest and newest releases of each dependency that work, and what to declare.",
        "downstream": "Try a release on the projects that depend on it.",
    },
    "Run cells elsewhere": {
        "pack": "Write one file that runs cells with no network.",
        "ingest": "Record the outcomes that a bundle from `pack` wrote on another host.",
        "render": "Write each cell's Dockerfile into images/.",
        "ci": "Do one step of the GitHub workflow that `init --workflow` calls.",
    },
    "Set up and tidy up": {
        "doctor": "Say what this host can run, and how to fix what it cannot.",
        "base-image": "Make the base image with debootstrap, for hosts that cannot reach a registry.",
        "schema": "Print the JSON Schema of a matrix file, for editors.",
        "prune": "Free disk space by removing old packages, runtimes, builds, logs and images.",
    },
}
COMMANDS = list(chain.from_iterable(COMMANDS_BY_TASK.values()))
