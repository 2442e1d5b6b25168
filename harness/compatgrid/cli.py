"""The command line.

Only the command that was typed is imported. So `compatgrid --help` is instant, and a command that only reads
results does not wait for the code that runs cells.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from compatgrid.base.errors import CompatgridError, ExitCode
from compatgrid.commands.shared.help import COMMANDS, COMMANDS_BY_TASK
from compatgrid.commands.shared.printing import say, show_log_messages

STOPS = (signal.SIGINT, signal.SIGTERM)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow to import

        print(f"compatgrid {version('compatgrid')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Measure which package versions work together, and name the release to blame.

    \b
    Examples:
      compatgrid init && compatgrid run
      compatgrid run repro.py --axis numpy=1.26.4,2.0.0 --with thinc==8.2.4
      compatgrid run --help
    """


@contextmanager
def _refusing_other_systems() -> Iterator[None]:
    """Turns the ImportError that the code for cells raises on Windows into advice to use a container."""
    try:
        yield
    except ImportError:
        from compatgrid.model.target import host_platform  # slow to import

        host_platform()  # raises the advice, unless this is Linux
        raise


def _with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Wraps a command, so that typer sees each field of a group of flags, and the command gets the whole group.

    A group is a parameter whose type is a dataclass, such as `RunFlags`.
    """
    groups: dict[str, Callable[..., object]] = {}
    flags: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        annotation = parameter.annotation
        if isinstance(annotation, type) and is_dataclass(annotation):
            groups[name] = annotation
            flags.extend(signature(annotation).parameters.values())
        else:
            flags.append(parameter)

    @wraps(command, assigned=["__doc__"])
    def call(**given: object) -> None:
        grouped = {}
        for name, group in groups.items():
            fields = {field: given.pop(field) for field in signature(group).parameters}
            grouped[name] = group(**fields)
        with _refusing_other_systems():
            command(**given, **grouped)

    # typer makes its options from the signature and the annotations.
    keywords = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in flags]
    call.__dict__["__signature__"] = Signature(keywords)
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


def load_command(name: str) -> Callable[..., None]:
    """Imports a command's function. It is in commands/NAME.py, or in commands/NAME/command.py."""
    module = import_module(f"compatgrid.commands.{name.replace('-', '_')}")
    is_folder = hasattr(module, "__path__")
    if is_folder:
        module = import_module(f"{module.__name__}.command")
    command: Callable[..., None] = module.command
    return command


class LazyCommands(TyperGroup):
    """Knows the commands by name only, and imports one when it is typed."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        if name is None:  # the shell is completing a word that is no command
            return None, None, rest
        with _refusing_other_systems():
            return name, parser_of(name), rest

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Lists the commands by task. Each has its whole sentence, on more lines if need be."""
        width = max(len(name) for name in COMMANDS)
        for task, summaries in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


def parser_of(name: str) -> Any:
    """Returns typer's object for one command, with all its flags."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name)(_with_groups_expanded(load_command(name)))
    return typer.main.get_command(app)


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=LazyCommands,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for summaries in COMMANDS_BY_TASK.values():
        for name, summary in summaries.items():
            app.command(name, help=summary)(lambda: None)  # stands in until `LazyCommands` loads the real one
    return app


def _interrupt(*_: object) -> None:
    """Treats a request to stop as Ctrl-C, so that running cells are ended and cleaned up."""
    for stop in STOPS:
        signal.signal(stop, lambda *_: None)  # a second signal must not interrupt the clean-up
    raise KeyboardInterrupt


def main() -> None:
    """Runs the command that was typed. Our own errors become a message and an exit code, with no traceback."""
    gc.set_threshold(50_000)  # at the usual 700, the search for cycles takes a tenth of importing and of reading pages
    show_log_messages()
    for stop in STOPS:
        signal.signal(stop, _interrupt)
    try:
        build_app()(prog_name="compatgrid")
    except CompatgridError as error:
        say(f"compatgrid: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"compatgrid: {error}")
        sys.exit(ExitCode.BROKEN)
    except SystemExit as stop:
        if stop.code == ExitCode.INTERRUPTED:
            sys.stdout.flush()
            os._exit(stop.code)  # do not wait for a thread that a stalled download holds
        raise
    finally:
        gc.freeze()  # or Python would spend a tenth of a second on freeing what the system is about to take back
