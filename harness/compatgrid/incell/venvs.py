"""Makes a cell's folder a virtual environment: a bare one, or a layer above a system's Python and its packages."""

import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHEBANG = b"#!/usr/bin/env python\n"  # it is replaced in each cell, unless the cell's path cannot stand in one
LONGEST_SHEBANG_PATH = 124  # old kernels cut the line off after 127 bytes
# pip starts a script through sh where the interpreter's path is long, or has a space.
PYTHON_IN_SHEBANG = re.compile(rb"""#! *(?:/bin/sh\n'''exec' ["']?)?(/[^\n"']*/python[\d.]*t?)\b""")
NOT_DATA = re.compile(r"(lib64|local|s?bin|python\d.*)$")


def make_venv(cell: str, site: str, python: str, home: str, sources: str) -> None:
    """Makes the cell's folder a virtual environment, in which each Python process writes a report.

    `home` is the folder of the base interpreter, and `sources` holds the modules that watch each process.
    """
    versioned_name = os.path.basename(os.path.dirname(site))  # such as python3.13t
    for name in {"python", "python3", versioned_name, versioned_name.rstrip("t")}:
        link = f"{cell}/bin/{name}"
        if os.path.lexists(link):
            os.unlink(link)
        os.symlink(python, link)
    _write(cell + "/pyvenv.cfg", f"home = {home}\ninclude-system-site-packages = false\n")
    for name in ("process_report.py", "suite_report.py", "assertions.py", "import_watch.py", "gpu_watch.py"):
        _install_module(name, sources, site)
    # First of all .pth files, so that its exit handler is the last to run.
    _write(site + "/000-compatgrid.pth", "import _compatgrid_process_report\n")


def point_scripts_at(scripts: str, python: str) -> None:
    """Writes the interpreter's path into each script, as pip does, so that it works whatever PATH it is given."""
    fits_in_shebang = len(python) <= LONGEST_SHEBANG_PATH and re.fullmatch(r"[!-~]+", python)  # ASCII with no space
    if not fits_in_shebang:
        return
    for name in os.listdir(scripts):
        script = f"{scripts}/{name}"
        if not _start_of(script).startswith(SHEBANG):
            continue
        with open(script, "rb") as stream:
            body = stream.read()[len(SHEBANG) :]
        os.unlink(script)  # other cells share that file
        _write(script, f"#!{python}\n" + os.fsdecode(body), 0o755)


def make_layer(cell: str, site: str, system: "dict[str, Any]", sources: str, with_packages: bool) -> None:
    """Makes the cell a virtual environment above the Python that `system` describes.

    `--system-site-packages` would not do: it passes over the packages of a Python that is itself a venv.
    """
    python = os.path.realpath(system["executable"])
    home = _home_of_venv(system["prefix"]) or os.path.dirname(python)
    make_venv(cell, site, python, home, sources)

    lines = []
    if with_packages:
        _install_module("system_sites.py", sources, site)
        lines.append(f"import _compatgrid_system_sites; _compatgrid_system_sites.add({system['sites']!a})")
        for path in system["paths"]:
            add = "site.addsitedir" if path in system["sites"] else "sys.path.append"
            lines.append(f"import site, sys; {path!a} in sys.path or {add}({path!a})")
    # Bytecode would be written into the system.
    _write(site + "/000-system.pth", "import sys; sys.dont_write_bytecode = True\n")
    _write(site + "/zzz-system.pth", "\n".join(lines) + "\n")
    if with_packages:
        _link_data(system["prefix"], cell)
        _wrap_scripts(cell, system["executable"])


def hide_replaced(site: str, files: "list[str]", sources: str) -> None:
    """Keeps the cell's processes from importing these files of the system's."""
    _install_module("replaced.py", sources, site)
    _write(site + "/_compatgrid_replaced.txt", "\n".join(files))
    # After the system's own .pth files, which may import them.
    _write(site + "/zzzz-replaced.pth", "import _compatgrid_replaced; _compatgrid_replaced.hide()\n")


def activate(env: "dict[str, str]") -> "dict[str, str]":
    """Returns the variables after conda packages have set theirs, such as GDAL_DATA, as in `conda activate`."""
    scripts = sorted(glob.glob(glob.escape(env["CONDA_PREFIX"]) + "/etc/conda/activate.d/*.sh"))
    if not scripts:
        return dict(env)
    lines = [f". {shlex.quote(script)} >&2" for script in scripts]
    print_variables = [sys.executable, "-ISc", "import json, os; print(json.dumps(dict(os.environ)))"]
    lines.append("exec " + _shell_line(print_variables))
    done = subprocess.run(
        [shutil.which("bash") or "sh", "-c", "\n".join(lines)],
        env=env,
        cwd=env["HOME"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    if done.returncode or not done.stdout:
        raise OSError("a conda package's activation script failed: " + os.fsdecode(done.stderr[-400:]))
    activated: "dict[str, str]" = json.loads(done.stdout.decode())
    activated["PWD"] = env["PWD"]  # the shell ran in another folder
    return activated


def _install_module(name: str, sources: str, site: str) -> None:
    """Copies one of our modules into the cell, under a name that no package has."""
    target = f"{site}/_compatgrid_{name}"
    shutil.copyfile(f"{sources}/{name}", target)
    os.chmod(target, 0o644)


def _home_of_venv(prefix: str) -> "str | None":
    """Returns the folder of the base interpreter, if the prefix is a virtual environment."""
    found = re.search(rb"^home *= *(.+)", _start_of(prefix + "/pyvenv.cfg"), re.MULTILINE)
    return os.fsdecode(found.group(1)) if found else None


def _link_data(prefix: str, cell: str) -> None:
    """Links the system's data into the cell.

    Packages look below sys.prefix for their data and, in a conda environment, for their libraries.
    """
    for folder in ("", "/lib", "/share", "/etc", "/include"):
        if not os.path.isdir(prefix + folder) or os.path.islink(cell + folder):
            continue
        for name in os.listdir(prefix + folder):
            link = f"{cell}{folder}/{name}"
            if not os.path.lexists(link) and not NOT_DATA.match(name):
                os.symlink(f"{prefix}{folder}/{name}", link)


def _wrap_scripts(cell: str, python: str) -> None:
    """Gives the cell a wrapper for each script of the system's Python.

    The system's own `pytest` would start the system's Python, which does not see the layer.
    """
    seen = set(os.listdir(cell + "/bin"))
    for folder in [*os.get_exec_path(), os.path.dirname(python)]:
        if not (os.path.isdir(folder) and os.access(folder, os.R_OK)):
            continue
        for name in set(os.listdir(folder)) - seen:
            seen.add(name)
            script = os.path.abspath(f"{folder}/{name}")
            if _is_run_by(script, python):
                command = _shell_line([cell + "/bin/python", script])
                _write(f"{cell}/bin/{name}", f'#!/bin/sh\nexec {command} "$@"\n', 0o755)


def _is_run_by(script: str, python: str) -> bool:
    """Whether the script starts this Python. Its folder counts too, since many venvs link to one interpreter."""
    found = PYTHON_IN_SHEBANG.match(_start_of(script))
    if not found:
        return False
    named = os.fsdecode(found.group(1))
    is_same_folder = os.path.realpath(os.path.dirname(named)) == os.path.realpath(os.path.dirname(python))
    return is_same_folder and os.path.realpath(named) == os.path.realpath(python)


def _shell_line(words: "list[str]") -> str:
    return " ".join(shlex.quote(word) for word in words)


def _start_of(path: str) -> bytes:
    """Returns the first bytes of a file, and none if it cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with open(path, "rb") as stream:
        return stream.read(1024)


def _write(path: str, text: str, mode: int = 0o644) -> None:
    with open(path, "wb") as stream:
        stream.write(os.fsencode(text))
    os.chmod(path, mode)
