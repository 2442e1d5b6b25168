"""Reads a project's files as text, TOML, INI or a setup.py.

The `read_` functions are for a file that the user has named, and raise ValueError with a message for the user.
The `optional_` functions are for a file that a project may lack, and raise UsageError for one that cannot be read.
"""

import ast
import configparser
import io
import os
import tomllib
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from compatgrid.base.errors import UsageError
from compatgrid.base.text import decode

Table = Mapping[str, Any]


def read_text(path: Path, shown_as: str | None = None) -> str:
    """Returns the file's text. Messages call the file `shown_as`, or else by its name."""
    name = shown_as or path.name
    if not os.path.isfile(path):
        raise ValueError(f"there is no file {name}")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    try:
        return decode(data)
    except UnicodeDecodeError:  # at most a comment, since a requirement is ASCII
        return data.decode("latin-1")


def read_toml(path: Path, shown_as: str | None = None) -> Table:
    """Returns the file's top table."""
    try:
        return parse_toml(read_text(path, shown_as))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{shown_as or path.name} is not TOML: {error}") from None


@cache  # every block and every cell asks for the same long lock
def parse_toml(text: str) -> Table:
    return tomllib.loads(text)


def optional_text(path: Path) -> str:
    """Returns the file's text, which is empty if there is no such file."""
    if not os.path.isfile(path):
        return ""
    try:
        return read_text(path, str(path))
    except ValueError as error:
        raise UsageError(str(error)) from None


def optional_toml(path: Path) -> Table:
    """Returns the file's top table, which is empty if there is no such file."""
    if not os.path.isfile(path):
        return {}
    try:
        return read_toml(path, str(path))
    except ValueError as error:
        raise UsageError(str(error)) from None


def optional_ini(path: Path) -> dict[str, dict[str, str]]:
    """Returns the file's sections, of which there are none if there is no such file."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(io.StringIO(optional_text(path), newline=None), path.name)  # with any kind of line end
    except configparser.Error as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"{path} cannot be read: {cause}") from None
    return {name: dict(parser[name]) for name in parser.sections()}


def optional_setup_arguments(path: Path) -> dict[str | None, Any]:
    """Returns the arguments of setup() that are literals, or names of literals. The file is not run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(optional_text(path))))
    except (SyntaxError, ValueError):
        return {}
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    arguments = {}
    for node in nodes:
        if not (isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")):
            continue
        for keyword in node.keywords:
            value = variables.get(ast.unparse(keyword.value), keyword.value)
            with suppress(ValueError, TypeError):
                arguments[keyword.arg] = ast.literal_eval(value)
    return arguments
