"""Records and environments made by hand, for the tests of `explain` and `check`."""

import shutil
import venv
from itertools import count, product

from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status

CAPSULE = Failure(type="RuntimeError", message="from_dlpack received an invalid capsule. Note that ...", phase="run")
_serial = count()


def record(axes, error=None, *, installed=None, **fields):
    packages = {name: value for name, value in axes.items() if name not in ("python", "device", "cuda")}
    packages = {name: value for name, value in packages.items() if "env." not in name and value != "none"}
    serial = next(_serial)
    defaults = {
        "id": f"demo-{serial:08x}",
        "scenario": "demo",
        "status": Status.FAIL if error else Status.PASS,
        "python": axes.get("python", "3.9") + ".18" * (axes.get("python", "3.9").count(".") == 1),
        "recorded": f"2026-01-01T00:00:00.{serial:09}Z",
        "executed": True,
    }
    return Record(axes=axes, error=error, installed=packages | (installed or {}), **defaults | fields)


def grid(**axes):
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def dlpack(thincs=("8.0.17", "8.1.0")):
    """As measured, with two packages that move with thinc."""
    records = []
    for axes in grid(python=["3.9"], torch=["1.9.0", "1.10.0"], numpy=["1.21.6", "1.22.0"], thinc=thincs):
        new = axes["thinc"] != "8.0.17"
        installed = {"packaging": "21.3", **({"blis": "0.7.9", "confection": "0.0.1"} if new else {"blis": "0.7.8"})}
        fails = new and (axes["torch"], axes["numpy"]) == ("1.9.0", "1.22.0")
        declared = {"thinc": {"numpy": ">=1.15.0", "blis": ">=0.4.0"}, "torch": {}, "numpy": {}}
        records.append(record(axes, CAPSULE if fails else None, installed=installed, declared=declared))
    return records


def environment(folder, **packages):
    """A real virtual environment. Each package is a version, and a module that knows it."""
    venv.create(folder, symlinks=True)
    for name, version in packages.items():
        install(folder, name, version)
    return folder


def install(folder, name, version, *requires):
    (site,) = folder.glob("lib/python*/site-packages")
    for old in site.glob(f"{name}-*.dist-info"):
        shutil.rmtree(old)
    (site / f"{name}.py").write_text(f"__version__ = {version!r}\n")
    (info := site / f"{name}-{version}.dist-info").mkdir()
    needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
    return site
