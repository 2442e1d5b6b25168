"""`python3 bootstrap.py -s matrix` is `nox -s matrix`, on a machine that has only Python 3.11 or later and pip."""

import os
import subprocess
import sys
import venv
from pathlib import Path

root = Path(__file__).resolve().parent
tools = root / ".nox" / "bootstrap"
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("compatgrid needs Python 3.11 or later")
if not (tools / "bin" / "nox").exists():
    # The system's pip fills it, which an externally managed Python allows, and which needs no ensurepip.
    venv.create(tools, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", str(tools / "bin" / "python")]
    if subprocess.call([*pip, "install", "--quiet", "nox"], stdout=sys.stderr):
        sys.exit("pip could not install nox; see its message above")
os.execv(tools / "bin" / "nox", ["nox", "--noxfile", str(root / "noxfile.py"), *sys.argv[1:]])
