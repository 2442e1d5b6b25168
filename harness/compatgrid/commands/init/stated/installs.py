"""Reads what the commands of pip, uv, Poetry and PDM would install."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

# The options that take the next word as their value.
_TAKES_VALUE = re.compile(
    r"-[rceifpwPCEGd]|--(requirements?|constraints?|overrides?|editable|(extra-)?index(-url|-strategy)?|default-index"
    r"|find-links|(no|only)-binary(-package)?|python(-version|-platform)?|with(out|-editable|-requirements)?|only"
    r"|(no-|only-)?group|(no-)?extras?|package|project|directory|resolution|prerelease|env-file|exclude-newer|color"
    r"|(upgrade|reinstall|no-install|no-build-isolation)-package|upgrade-strategy|config-settings?|progress-bar"
    r"|trusted-host|timeout|retries|cache-dir|link-mode|torch-backend|deps|lockfile|venv)"
)
# Those that change which releases are chosen, in a way that a cell does not follow.
_NOT_FOLLOWED = re.compile(
    r"-[if]|--(pre(release)?|(extra-|default-)?index(-url)?|find-links|overrides?|exclude-newer|torch-backend|env-file)"
)


@dataclass(kw_only=True)
class Installs:
    """All that an environment's commands install, beside the project itself."""

    lines: list[str] = field(default_factory=list)  # of a requirements file, in the order of the commands
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    either: list[str] = field(default_factory=list)  # names that PDM takes for an extra or for a group
    without: list[str] = field(default_factory=list)  # extras and groups that are left out of all or the default ones
    all_extras: bool = False
    all_groups: bool = False
    default_groups: bool = False
    has_dev: bool = False  # whether uv's default groups come with the one named `dev`
    manager: str = ""  # `uv`, `poetry` or `pdm`, if that installs the project from its lock
    all_members: bool = False  # of a uv workspace
    members: list[str] = field(default_factory=list)  # by their names or their folders
    folder: str = "."  # the one to which uv changes before it runs a command
    takes_lowest: bool = False
    lost: list[str] = field(default_factory=list)  # options that a cell does not follow

    def read(self, words: Sequence[str]) -> bool:
        """Notes what a command installs. Returns False if it installs nothing into the environment."""
        if any(re.match(r"--(target|prefix)\b", word) for word in words):
            return False
        match list(words):
            case ["pip" | "pip3", "install", *arguments] | ["uv", "pip", "install", *arguments]:
                self._read_pip(arguments)
            case ["uv", "pip", "sync", *arguments] | ["pip-sync", *arguments]:
                self.lines += [f"-r {value}" for option, value in _options(arguments) if not option]
            case ["uv", "sync" | "run", *arguments]:
                self._read_uv(arguments)
            case ["uv" | "poetry" | "pdm", "add", *arguments]:
                self.lines += [value.replace("@^", "~=") for option, value in _options(arguments) if not option]
            case ["poetry", "install" | "sync", *arguments]:
                self._read_poetry(arguments)
            case ["pdm", "install" | "sync", *arguments]:
                self._read_pdm(arguments)
            case ["flit", "install", *arguments]:
                self._read_flit(arguments)
            case _:
                return False
        return True

    def _read_pip(self, arguments: Sequence[str]) -> None:
        for option, value in _options(arguments):
            if option in ("-r", "--requirement", "--requirements"):
                if os.path.basename(value) != "pyproject.toml":  # which stands for the project's own dependencies
                    self.lines.append(f"-r {value}")
            elif option in ("-c", "--constraint", "--constraints"):
                self.lines.append(f"-c {value}")
            elif option in ("", "-e", "--editable"):
                self.lines.append(value)
            else:
                self._read_shared(option, value)

    def _read_uv(self, arguments: Sequence[str]) -> None:
        options = _options(arguments)
        given = {option for option, _ in options}
        syncs = not given & {"--no-sync", "--no-project"}
        for option, value in options:
            if option in ("--with", "-w", "--with-editable"):
                self.lines += re.split(r",(?=\s*[A-Za-z](?![^\[]*\]))", value)  # a comma may also part two bounds
            elif option == "--with-requirements":
                self.lines.append(f"-r {value}")
            elif option == "--directory":
                self.folder = value
            elif option in ("--package", "--project"):
                self.members.append(value)
            elif option in ("--no-group", "--no-extra"):
                self.without.append(value)
            elif syncs:
                self._read_shared(option, value)
        if syncs:
            self._read_uvs_flags(given)

    def _read_uvs_flags(self, given: set[str]) -> None:
        self.manager = "uv"
        self.all_members |= "--all-packages" in given
        if given & {"--dev", "--only-dev"}:
            self.groups.append("dev")
        if not given & {"--no-default-groups", "--only-group", "--only-dev"}:
            self.default_groups = True
            self.has_dev |= "--no-dev" not in given  # a plain `uv run` brings back what `uv sync --no-dev` left out

    def _read_poetry(self, arguments: Sequence[str]) -> None:
        self.manager = "poetry"
        options = _options(arguments)
        self.default_groups |= not any(option in ("--only", "--no-dev", "--only-root") for option, _ in options)
        for option, value in options:
            if option in ("--with", "--only"):
                self.groups += [name for name in _names(value) if name != "main"]
            elif option == "--without":
                self.without += _names(value)
            else:
                self._read_shared(option, value)

    def _read_pdm(self, arguments: Sequence[str]) -> None:
        self.manager = "pdm"
        # Its -d is a flag, which is often joined to -G.
        options = _options([re.sub(r"^-d(?=G)", "-", word) for word in arguments if word != "-d"])
        chosen = []
        for option, value in options:
            if option in ("-G", "--group", "--with"):
                chosen += _names(value)
            elif option == "--without":
                self.without += _names(value)
        self.all_extras |= ":all" in chosen
        self.either += [name for name in chosen if name != ":all"]
        self.default_groups |= not any(option in ("--prod", "--production") for option, _ in options)

    def _read_flit(self, arguments: Sequence[str]) -> None:
        options = dict(_options(arguments))
        self.extras += _names(options.get("--extras", ""))
        if options.get("--deps") == "develop":
            self.extras += ["test", "doc", "dev"]
        self.all_extras |= options.get("--deps", "all") == "all" and "--extras" not in options

    def _read_shared(self, option: str, value: str) -> None:
        """Reads an option that means the same to each installer that has it."""
        if option in ("--extra", "--extras", "-E"):
            self.extras += _names(value)
        elif option in ("--group", "--only-group"):
            self.groups.append(value.removeprefix("pyproject.toml:"))
        elif option == "--all-extras":
            self.all_extras = True
        elif option == "--all-groups":
            self.all_groups = True
        elif option == "--resolution":
            self.takes_lowest = value.startswith("lowest")
        elif _NOT_FOLLOWED.fullmatch(option):
            self.lost.append(f"the installer's {option}")


def _options(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Returns each option with its value, which may be empty. A word that is no option has an empty option."""
    found = []
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            found.append(("", word))
        elif _TAKES_VALUE.fullmatch(word):
            found.append((word, next(words, "")))
        elif _TAKES_VALUE.fullmatch(word[:2]):  # as in -rtests.txt
            found.append((word[:2], word[2:].strip()))
        elif word in ("-Ur", "-qr", "-Ue", "-qe"):
            found.append((f"-{word[2]}", next(words, "")))
        else:
            option, _, value = word.partition("=")
            found.append((option, value))
    return found


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()
