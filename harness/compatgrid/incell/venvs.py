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


def make_venv(cell: str, site: str, python: str, home: str, sources: str) -> None:
    """`home` is the folder of the base interpreter, and `sources` holds the modules that watch each process."""
    minor = os.path.basename(os.path.dirname(site))
    for name in {"python", "python3", minor, minor.rstrip("t")}:
        if os.path.lexists(f"{cell}/bin/{name}"):
            os.unlink(f"{cell}/bin/{name}")
        os.symlink(python, f"{cell}/bin/{name}")
    _write(cell + "/pyvenv.cfg", f"home = {home}\ninclude-system-site-packages = false\n")
    for name in ("process_report.py", "suite_report.py", "import_watch.py"):
        os.chmod(shutil.copyfile(f"{sources}/{name}", f"{site}/_compatgrid_{name}"), 0o644)
    # First of all .pth files, so that its exit handler is the last to run.
    _write(site + "/000-compatgrid.pth", "import _compatgrid_process_report\n")


def point_scripts_at(scripts: str, python: str) -> None:
    """As pip does, so that they work whatever PATH they are given."""
    for name in os.listdir(scripts) if len(python) < 125 and re.fullmatch(r"[!-~]+", python) else ():
        script = f"{scripts}/{name}"
        if _start_of(script).startswith(SHEBANG):
            with open(script, "rb") as stream:
                text = stream.read()
            os.unlink(script)  # other cells share that file
            _write(script, f"#!{python}\n" + os.fsdecode(text[len(SHEBANG) :]), 0o755)


def make_layer(cell: str, site: str, system: "dict[str, Any]", sources: str, with_packages: bool) -> None:
    """`--system-site-packages` would not do: it passes over the packages of a Python that is itself a venv."""
    python = os.path.realpath(system["executable"])
    home = re.search(rb"^home *= *(.+)", _start_of(system["prefix"] + "/pyvenv.cfg"), re.MULTILINE)
    make_venv(cell, site, python, os.fsdecode(home.group(1)) if home else os.path.dirname(python), sources)
    lines = ["import sys; sys.dont_write_bytecode = True"]  # it would be written into the system
    for path in system["paths"] if with_packages else ():
        add = "site.addsitedir" if path in system["sites"] else "sys.path.append"
        lines.append(f"import site, sys; {path!a} in sys.path or {add}({path!a})")
    _write(site + "/000-system.pth", lines[0] + "\n")
    _write(site + "/zzz-system.pth", "\n".join(lines[1:]) + "\n")
    if with_packages:
        _link_data(system["prefix"], cell)
        _wrap_scripts(cell, system["executable"])


def hide_replaced(site: str, files: "list[str]", sources: str) -> None:
    os.chmod(shutil.copyfile(f"{sources}/replaced.py", f"{site}/_compatgrid_replaced.py"), 0o644)
    _write(site + "/_compatgrid_replaced.txt", "\n".join(files))
    # After the system's own .pth files, which may import them.
    _write(site + "/zzzz-replaced.pth", "import _compatgrid_replaced; _compatgrid_replaced.hide()\n")


def activate(env: "dict[str, str]") -> "dict[str, str]":
    """The variables after conda packages have set theirs, such as GDAL_DATA, as they do in `conda activate`."""
    scripts = sorted(glob.glob(glob.escape(env["CONDA_PREFIX"]) + "/etc/conda/activate.d/*.sh"))
    if not scripts:
        return env
    words = [sys.executable, "-ISc", "import json, os; print(json.dumps(dict(os.environ)))"]
    lines = [f". {shlex.quote(script)} >&2" for script in scripts] + ["exec " + " ".join(map(shlex.quote, words))]
    pipe = subprocess.PIPE
    command = [shutil.which("bash") or "sh", "-c", "\n".join(lines)]
    done = subprocess.run(command, env=env, cwd=env["HOME"], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    if done.returncode or not done.stdout:
        raise OSError("a conda package's activation script failed: " + os.fsdecode(done.stderr[-400:]))
    return dict(json.loads(done.stdout.decode()), PWD=env["PWD"])


def _link_data(prefix: str, cell: str) -> None:
    """Packages look below sys.prefix for their data and, in a conda environment, for their libraries."""
    for folder in ("", "/lib", "/share", "/etc", "/include"):
        if os.path.isdir(prefix + folder) and not os.path.islink(cell + folder):
            for name in os.listdir(prefix + folder):
                link = f"{cell}{folder}/{name}"
                if not (os.path.lexists(link) or re.match(r"(lib64|local|s?bin|python\d.*)$", name)):
                    os.symlink(f"{prefix}{folder}/{name}", link)


def _wrap_scripts(cell: str, python: str) -> None:
    """The system's own `pytest` would start the system's Python, which does not see the layer."""

    def identity(path: str) -> "tuple[str, str]":
        return os.path.realpath(os.path.dirname(path)), os.path.realpath(path)

    seen = set(os.listdir(cell + "/bin"))
    for folder in [*os.get_exec_path(), os.path.dirname(python)]:
        for name in set(os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ()) - seen:
            seen.add(name)
            script = os.path.abspath(f"{folder}/{name}")
            # pip starts a script through sh where the interpreter's path is long, or has a space.
            found = re.match(rb"""#! *(?:/bin/sh\n'''exec' ["']?)?(/[^\n"']*/python[\d.]*t?)\b""", _start_of(script))
            if found and identity(os.fsdecode(found.group(1))) == identity(python):
                words = " ".join(map(shlex.quote, (cell + "/bin/python", script)))
                _write(f"{cell}/bin/{name}", f'#!/bin/sh\nexec {words} "$@"\n', 0o755)


def _start_of(path: str) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with open(path, "rb") as stream:
        return stream.read(1024)


def _write(path: str, text: str, mode: int = 0o644) -> None:
    with open(path, "wb") as stream:
        stream.write(os.fsencode(text))
    os.chmod(path, mode)
