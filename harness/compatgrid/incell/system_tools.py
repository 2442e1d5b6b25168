"""What a CI runner's image has and a cell's may lack, each with its Debian package; and which of it a job missed."""

import re
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

PROGRAMS = {
    "git": "git",
    "git-lfs": "git-lfs",
    "hg": "mercurial",
    "svn": "subversion",
    "cc": "g++",  # Debian's gcc lacks the C library's headers, which its g++ brings
    "gcc": "g++",
    "c++": "g++",
    "g++": "g++",
    "gfortran": "gfortran",
    "clang": "clang",
    "make": "make",
    "cmake": "cmake",
    "pkg-config": "pkg-config",
    "patch": "patch",
    "msgfmt": "gettext",
    "xgettext": "gettext",
    "curl": "curl",
    "wget": "wget",
    "rsync": "rsync",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "gpg": "gnupg",
    "zip": "zip",
    "unzip": "unzip",
    "zstd": "zstd",
    "jq": "jq",
    "ps": "procps",
    "pgrep": "procps",
    "node": "nodejs",
    "java": "default-jre-headless",
    "dot": "graphviz",
    "pandoc": "pandoc",
    "memcached": "memcached",
    "redis-server": "redis-server",
}
# The packages that hold no program, with the words in which Python and its libraries miss them.
LIBRARIES = {
    "locales-all": r"unsupported locale setting",
    "netbase": r"(service|port)/proto not found|OSError: protocol not found",
    "libpq5": r"libpq library not found|libpq\.so\.5: cannot open",
    "libmagic1": r"failed to find libmagic",
    "libgl1": r"libGL\.so\.1: cannot open",
    "libglib2.0-0": r"libg(lib|thread)-2\.0\.so\.0: cannot open",
}
SHELL_MISSES = re.compile(r"sh: (?:line )?(?:\d+: )?([\w+-]+): (?:command )?not found")


def missed_packages(
    outcome: "dict[str, Any]", sought: "Iterable[tuple[str, str, bool]]", path: str
) -> "dict[str, object]":
    """Returns the Debian packages whose lack made something fail, and those that may have made tests skip.

    `sought` has each program that a Python process started or looked up, with the id of the pytest test that was
    running, if any, and whether the job's own files led to it. `path` is the job's PATH.
    """
    results: "dict[str, str]" = {}
    texts = [outcome["log"]]
    for run in outcome["test_runs"]:
        for test, result, _kind, message, _text in run["cases"]:
            if results.get(test) != "failed":
                results[test] = result
            texts.append(message)
    said = "\n".join(texts)

    needed = set(SHELL_MISSES.findall(said))
    wanted = set()
    for program, test, is_own in sought:
        if program not in PROGRAMS or results.get(test) == "passed":
            continue
        # Many libraries look for git or a compiler as they are imported, and do without.
        is_named = re.search(rf"(?<![\w.+-]){re.escape(program)}(?![\w+-])", said)
        if results.get(test) == "failed" or (is_named and test not in results):
            needed.add(program)
        if is_own and "skipped" in results.values():
            wanted.add(program)

    libraries = {package for package, words in LIBRARIES.items() if re.search(words, said)}
    return {
        "needed_apt": sorted(_packages_of(needed, path) | libraries),
        "wanted_apt": sorted(_packages_of(wanted, path)),
    }


def _packages_of(programs: "set[str]", path: str) -> "set[str]":
    """Returns the packages of those programs that are not on this PATH."""
    return {PROGRAMS[name] for name in programs if name in PROGRAMS and not shutil.which(name, path=path)}


def packages_at_hand(path: str) -> "set[str]":
    """Returns the packages whose programs are all on this PATH, however they were installed."""
    return set(PROGRAMS.values()) - _packages_of(set(PROGRAMS), path)
