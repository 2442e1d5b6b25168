"""Reads setup.cfg, setup.py and a source release's own metadata. Nothing of the project's is run."""

import ast
import configparser
import re
import warnings
from contextlib import suppress
from email import message_from_string
from pathlib import Path
from typing import Any

from compatgrid.base.errors import UsageError
from compatgrid.project.declared import Declared, lines_of, read_text, requirements_in


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(path), path.name)
    except configparser.Error as error:
        raise UsageError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    return {name: dict(parser[name]) for name in parser.sections()}


def setup_cfg(root: Path) -> Declared:
    def lines(text: str) -> list[str]:
        if text.startswith("file:"):
            return requirements_in(root / name.strip() for name in text.removeprefix("file:").split(","))
        return lines_of(text)

    ini = read_ini(root / "setup.cfg")
    metadata, options = ini.get("metadata", {}), ini.get("options", {})
    return Declared(
        name=metadata.get("name"),
        python=options.get("python_requires"),
        classifiers=lines(metadata.get("classifiers", "")) or None,
        dependencies=lines(options["install_requires"]) if "install_requires" in options else None,
        extras={name: lines(text) for name, text in ini.get("options.extras_require", {}).items()},
        groups={"tests": lines(options.get("tests_require", ""))},
    )


def setup_py(root: Path) -> Declared:
    """The arguments of setup() that are literals, or names of literals."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(read_text(root / "setup.py"))))
    except (SyntaxError, ValueError):
        return Declared()
    named = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    given: dict[str | None, Any] = {}
    for call in (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")):
        for keyword in call.keywords:
            with suppress(ValueError, TypeError):
                given[keyword.arg] = ast.literal_eval(named.get(ast.unparse(keyword.value), keyword.value))
    return Declared(
        name=given.get("name"),
        python=given.get("python_requires"),
        classifiers=given.get("classifiers"),
        dependencies=_lines(given["install_requires"]) if "install_requires" in given else None,
        extras={name: _lines(items) for name, items in given.get("extras_require", {}).items()},
        groups={"tests": _lines(given.get("tests_require", ()))},
    )


def _lines(given: Any) -> list[str]:
    return lines_of(given if isinstance(given, str) else "\n".join(given or ()))


def pkg_info(root: Path) -> Declared:
    """What the build back end wrote when the release was made. Older ones kept the requirements apart."""
    eggs = [*root.glob("*.egg-info"), *root.glob("src/*.egg-info")]
    message = message_from_string(next(filter(None, (read_text(folder / "PKG-INFO") for folder in [root, *eggs])), ""))
    by_extra: dict[str, list[str]] = {}
    for line in message.get_all("Requires-Dist", []):
        extra = re.search(r"""extra\s*==\s*['"]([^'"]+)""", line)
        by_extra.setdefault(extra[1] if extra else "", []).append(line.partition(";")[0] if extra else line)
    extra_name, marker = "", ""
    for line in lines_of(read_text(eggs[0] / "requires.txt")) if eggs and not by_extra else ():
        if line.startswith("["):
            extra_name, _, marker = line.strip("[]").partition(":")
        else:
            by_extra.setdefault(extra_name, []).append(f"{line}; {marker}" if marker else line)
    return Declared(
        name=message["Name"],
        python=message["Requires-Python"],
        classifiers=message.get_all("Classifier"),
        dependencies=by_extra.pop("", [] if eggs else None),
        extras=by_extra,
    )
