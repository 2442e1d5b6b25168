"""`python: system`: the image's or the host's own Python, with a layer above its packages."""

import os
import secrets
import shutil

import docker
import pytest

from compatgrid.base.digests import folder_digest
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from tests.support.evidence import environment, install
from tests.support.index import source_tree
from tests.support.scripts import run_matrix, run_script, system

SHOW = "import {0}; print({0}.__version__)"


@pytest.fixture
def venv(cli, tmp_path):
    """The host's first python3. No index has `vendor`, and it lacks one of its own requirements."""
    folder = environment(tmp_path / "the venv", dep="1.0")
    install(folder, "vendor", "2.6.0a0+nv24", "dep>=1", "never-installed")
    cli.env["PATH"] = f"{folder}/bin{os.pathsep}{cli.env['PATH']}"
    return folder


def test_the_rest_is_resolved_around_what_is_installed(cli, index, venv):
    install(venv, "bystander", "1.0", "dep<2")
    for version in ("1.0", "2.0"):
        index.add("dep", version)
        index.add("app", version, requires=[f"dep>={version}", "vendor>=2"])
    code, before = "import app, dep, vendor; print(app.__version__, dep.__version__)", folder_digest(venv)
    cells = run_matrix(
        cli,
        {
            "around": system({"vendor": ["installed"]}, code=code, **{"with": ["app"]}),
            "forced": system({"app": ["latest"]}, code=code),
            "pinned": system({"app": ["1.0"], "dep": ["2.0"]}, code=code),
            "clash": system({"app": ["2.0"], "dep": ["installed"]}),
            "lacking": system({"app": ["installed"]}),
            "unwanted": system({"dep": ["none"]}),
            "empty": {"matrix": {"dep": ["installed"]}},
        },
    ).by("scenario", None)
    assert {name: (cell["status"], cell["log"].strip()) for name, cell in cells.items()} == {
        "around": ("pass", "1.0 1.0"),
        "forced": ("pass", "2.0 2.0"),
        "pinned": ("pass", "1.0 2.0"),
        "clash": ("conflict", ""),
        **dict.fromkeys(["lacking", "unwanted", "empty"], ("skipped", "")),
    }
    assert cells["around"]["installed"] == {"app": "1.0", "bystander": "1.0", "dep": "1.0", "vendor": "2.6.0a0+nv24"}
    assert [line.partition(" ")[0] for line in cells["around"]["lock"].splitlines()] == ["app==1.0"]
    assert cells["around"]["notes"] == []
    assert "dep 2.0 instead of 1.0" in cells["forced"]["notes"][0]
    assert "bystander needs dep<2" in cells["pinned"]["notes"][0]
    assert "has no app installed" in cells["lacking"]["reason"]
    assert folder_digest(venv) == before
    assert "installed (2.6.0a0+nv24)" in cli("report", "around").out
    assert cli("run", "--where", "vendor>2", "--where", "python=system", "--json").cell["scenario"] == "around"


def test_no_module_of_a_replaced_release_is_left(cli, index, venv):
    site, dropped = install(venv, "tools", "1.0"), ["gone.py", "old/__init__.py", "space/gone.py"]
    for name in (*dropped, "space/others.py"):
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).touch()
    (site / "tools-1.0.dist-info/RECORD").write_text("".join(f"{name},,\n" for name in dropped))
    index.add("tools", "2.0")
    names = "gone", "old", "space.gone", "space.others"
    code = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    cells = run_script(cli, code, "--axis", "tools=installed,2.0", python="system")
    assert cells.by("tools", "log") == {"installed": " ".join(names) + "\n", "2.0": "space.others\n"}


def test_the_cell_is_a_venv_whose_site_folders_include_the_systems(cli, index, venv):
    """cupy finds NVIDIA's libraries through `site`, whichever of the two has them."""
    index.add("app", "1.0")
    code = """
        import os, site, sys, sysconfig, app, vendor
        own, systems = os.path.dirname(app.__path__[0]), os.path.dirname(vendor.__file__)
        assert sys.prefix == os.environ["VIRTUAL_ENV"] != sys.base_prefix
        assert sysconfig.get_path("purelib") == own
        assert [folder for folder in site.getsitepackages() if os.path.isdir(folder)] == [own, systems]
        assert sys.path.count(systems) == 1
    """
    cell = run_script(cli, code, "--axis", "app=1.0", python="system").cell
    assert cell["status"] == "pass", cell["log"]


def test_tests_inside_a_package_join_the_systems(cli, venv):
    site = install(venv, "lib", "1.0")
    (site / "lib").mkdir()
    (site / "lib.py").rename(site / "lib/__init__.py")
    cli.write("lib/__init__.py", "raise SystemExit('the checkout, not the installed package')")
    cli.write("lib/tests/test_it.py", "from .. import __version__; print(__version__)")
    inside = system({"lib": ["installed"]}, command=["python", "-m", "lib.tests.test_it"], files=["lib"])
    before, cell = folder_digest(venv), run_matrix(cli, {"inside": inside}).cell
    assert (cell["status"], cell["log"], folder_digest(venv)) == ("pass", "1.0\n", before)


def test_a_result_is_reused_until_the_system_changes(cli, index, venv):
    def run():
        cell = run_script(cli, SHOW.format("vendor"), "--axis", "vendor=installed", python="system").cell
        return cell["status"], cell["cached"]

    assert [run(), run()] == [("pass", False), ("pass", True)]
    site = install(venv, "unrelated", "1.0")
    assert run() == ("pass", False)
    (site / "vendor.py").write_text("__version__ = 'edited by hand'")
    assert run() == ("pass", False)
    (site / "vendor.py").rename(cli.write("source/vendor.py", ""))
    (site / "editable.pth").write_text(f"{cli.folder / 'source'}\n")
    install(venv, "unrelated", "2.0")
    assert [run(), run()] == [("pass", False)] * 2
    assert index.requests == []


def test_the_systems_programs_see_the_layer_and_a_build_sees_no_packages(cli, index, venv):
    index.add("dep", "2.0")
    (venv / "bin/tool").write_text(
        f"#!/bin/sh\n'''exec' '{venv}/bin/python' \"$0\" \"$@\"\n' '''\n{SHOW.format('dep')}"
    )
    (venv / "bin/tool").chmod(0o755)
    cli.write("dep.py", "raise SystemExit('the checkout, not the installed package')")
    isolated = "import importlib.util; assert not importlib.util.find_spec('vendor')"
    for name, text in source_tree("mine", "3.0", build=isolated).items():
        cli.write(f"mine/{name}", text)
    scenarios = {
        "tool": system({"dep": ["2.0"]}, command=["tool"]),
        "child": system({"dep": ["2.0"]}, command=["sh", "-c", f"env -i $(which python) -c '{SHOW.format('dep')}'"]),
        "shadow": system({"dep": ["installed"]}, command=["python", "-c", SHOW.format("dep")], files=["dep.py"]),
        "built": system({"mine": ["./mine"]}, code=SHOW.format("mine")),
        "paths": system(code="import os; print(os.environ['LD_LIBRARY_PATH'])"),
    }
    logs = run_matrix(cli, scenarios, env={"LD_LIBRARY_PATH": "/cuda/lib"}).by("scenario", "log")
    assert logs == {"tool": "2.0\n", "child": "2.0\n", "shadow": "1.0\n", "built": "3.0\n", "paths": "/cuda/lib\n"}


@pytest.mark.docker
def test_an_image_whose_python_is_a_venv_in_roots_home(cli, index, tmp_path):
    index.add("app", "1.0", requires=["vendor"])
    assert run_script(cli, "").code == 0  # which leaves a runtime in the cache, to be the image's Python
    python = next(
        p for p in cli.cache.glob("v1/runtimes/*/bin/python3.11") if not list(p.parents[1].glob("lib/libcu*"))
    )
    context = tmp_path / "image"
    shutil.copytree(python.parents[1], context / "conda", True, shutil.ignore_patterns("include", "share", "*.a"))
    (context / "made/lib/python3.11/site-packages").mkdir(parents=True)
    install(context / "made", "vendor", "2.6.0+nv24")
    (context / "Dockerfile").write_text(
        f"FROM {DEFAULT_BASE_IMAGE}\nCOPY conda /root/conda\n"
        "RUN /root/conda/bin/python3 -m venv --without-pip /root/venv\nCOPY made /root/venv\n"
        "ENV PATH=/root/venv/bin:/vendor/bin:$PATH LD_LIBRARY_PATH=/vendor/lib\n"
    )
    images, tag = docker.from_env().images, f"compatgrid-test/system:{secrets.token_hex(4)}"
    images.build(path=str(context), tag=tag, rm=True)
    code = """
        import os, app, vendor
        print(vendor.__version__, os.environ["LD_LIBRARY_PATH"], "/vendor/bin" in os.get_exec_path())
    """
    scenarios = {"own": system({"vendor": ["installed"], "app": ["1.0"]}, code=code, base_image=tag), "bare": system()}
    try:
        for more in ((), ("--bake", "--rerun")):
            cells = run_matrix(cli, scenarios, "--backend", "docker", *more).by("scenario", None)
            assert (cells["own"]["status"], cells["own"]["log"]) == ("pass", "2.6.0+nv24 /vendor/lib True\n")
    finally:
        images.remove(tag, force=True)
    assert cells["own"]["installed"].items() >= {"app": "1.0", "vendor": "2.6.0+nv24"}.items()
    assert (cells["bare"]["status"], "has no python3" in cells["bare"]["reason"]) == ("skipped", True)
