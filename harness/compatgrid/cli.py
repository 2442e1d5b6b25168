"""The command line.

`--help` imports each command's flags, and must be instant. So a command's function imports its steps only when it is
called, and the modules that hold those steps import all they need at the top.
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
from typing import Annotated

import typer

from compatgrid.base.errors import CompatgridError, ExitCode
from compatgrid.commands.shared.help import COMMANDS, CommandsByTask
from compatgrid.commands.shared.printing import say, show_log_messages

STOPS = (signal.SIGINT, signal.SIGTERM)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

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
    """On Windows, the code that runs cells cannot even be imported."""
    try:
        yield
    except ImportError:
        from compatgrid.model.target import host_platform

        host_platform()
        raise


def _with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Wraps a command, so that typer sees each field of a group of flags, and the command gets the whole group."""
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

    call.__dict__["__signature__"] = Signature([flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in flags])
    call.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return call


def load_command(name: str) -> Callable[..., None]:
    """Imports a command's function. It is in commands/NAME.py, or in commands/NAME/command.py."""
    module = import_module(f"compatgrid.commands.{name.replace('-', '_')}")
    if hasattr(module, "__path__"):
        module = import_module(f"{module.__name__}.command")
    command: Callable[..., None] = module.command
    return command


def build_app(wanted: str | None = None) -> typer.Typer:
    """If `wanted` is a command, the app has no other, which spares importing them."""
    app = typer.Typer(
        cls=CommandsByTask,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        app.command(name)(_with_groups_expanded(load_command(name)))
    return app


def _interrupt(*_: object) -> None:
    for stop in STOPS:
        signal.signal(stop, lambda *_: None)  # a second signal must not interrupt the clean-up
    raise KeyboardInterrupt


def main() -> None:
    gc.set_threshold(50_000)  # at the usual 700, the search for cycles takes a tenth of importing and of reading pages
    show_log_messages()
    for stop in STOPS:
        signal.signal(stop, _interrupt)
    try:
        build_app(*sys.argv[1:2])(prog_name="compatgrid")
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
