"""The list of commands in `--help`."""

from typing import Any

from typer.core import TyperGroup

# Each is the function `command` in the module of that name.
COMMANDS_BY_TASK = {
    "Make a grid": ("init", "plan", "run"),
    "Read the results": ("report", "diff", "show", "explain", "check"),
    "Find the cause of a failure": ("bisect", "map", "shell", "repro"),
    "Prepare a release": ("bounds", "downstream"),
    "Run cells elsewhere": ("pack", "ingest", "render"),
    "Set up and tidy up": ("doctor", "base-image", "schema", "prune"),
}
COMMANDS = [name for names in COMMANDS_BY_TASK.values() for name in names]


class CommandsByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each command has the whole first sentence of its help, on more lines if need be."""
        width = max(map(len, COMMANDS))
        for task, names in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(999)) for name in names])
