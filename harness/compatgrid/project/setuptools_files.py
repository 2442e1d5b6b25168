"""Reads setup.cfg, setup.py and a source release's own metadata. Nothing of the project's is run."""

import re
from collections.abc import Iterable
from email import message_from_string
from pathlib import Path
from typing import Any

from compatgrid.project.declared import Declared
from compatgrid.project.file_contents import optional_ini, optional_setup_arguments, optional_text
from compatgrid.project.requirement_files import lines_of, requirements_in


def setup_cfg(root: Path) -> Declared:
    """Reads what setup.cfg declares."""

    def lines(text: str) -> list[str]:
        if text.startswith("file:"):
            names = text.removeprefix("file:").split(",")
            return requirements_in([root / name.strip() for name in names], root)
        return lines_of(text)

    ini = optional_ini(root / "setup.cfg")
    metadata = ini.get("metadata", {})
    options = ini.get("options", {})
    return Declared(
        name=metadata.get("name"),
        python=options.get("python_requires"),
        classifiers=lines(metadata.get("classifiers", "")) or None,
        dependencies=lines(options["install_requires"]) if "install_requires" in options else None,
        extras={name: lines(text) for name, text in ini.get("options.extras_require", {}).items()},
        groups={"tests": lines(options.get("tests_require", ""))},
    )


def setup_py(root: Path) -> Declared:
    """Reads what setup.py declares, as far as that can be done without running it."""
    given = optional_setup_arguments(root / "setup.py")
    return Declared(
        name=given.get("name"),
        python=given.get("python_requires"),
        classifiers=given.get("classifiers"),
        dependencies=_lines(given["install_requires"]) if "install_requires" in given else None,
        extras={name: _lines(items) for name, items in given.get("extras_require", {}).items()},
        groups={"tests": _lines(given.get("tests_require", ()))},
    )


def _lines(given: Any) -> list[str]:
    """Returns the requirements in an argument of setup(), which may be one text or a list."""
    if isinstance(given, str):
        return lines_of(given)
    return lines_of("\n".join(given or ()))


def pkg_info(root: Path) -> Declared:
    """Reads what the build back end wrote when the release was made."""
    eggs = [*root.glob("*.egg-info"), *root.glob("src/*.egg-info")]
    text = ""
    for folder in [root, *eggs]:
        text = text or optional_text(folder / "PKG-INFO")
    message = message_from_string(text)
    by_extra = _requires_dist_by_extra(message.get_all("Requires-Dist", []))
    if eggs and not by_extra:  # older back ends kept the requirements apart
        by_extra = _requires_txt_by_extra(optional_text(eggs[0] / "requires.txt"))
    return Declared(
        name=message["Name"],
        python=message["Requires-Python"],
        classifiers=message.get_all("Classifier"),
        dependencies=by_extra.pop("", [] if eggs else None),
        extras=by_extra,
    )


def _requires_dist_by_extra(lines: Iterable[str]) -> dict[str, list[str]]:
    """Sorts requirements by the extra that their marker names. The others come under ""."""
    by_extra: dict[str, list[str]] = {}
    for line in lines:
        if extra := re.search(r"""extra\s*==\s*['"]([^'"]+)""", line):
            by_extra.setdefault(extra[1], []).append(line.partition(";")[0])
        else:
            by_extra.setdefault("", []).append(line)
    return by_extra


def _requires_txt_by_extra(text: str) -> dict[str, list[str]]:
    """Sorts requirements by their heading, which is `[extra:marker]`. Those of no extra come under ""."""
    by_extra: dict[str, list[str]] = {}
    extra = ""
    marker = ""
    for line in lines_of(text):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
        else:
            by_extra.setdefault(extra, []).append(f"{line}; {marker}" if marker else line)
    return by_extra
