"""Each of these, put back, gives a wrong lock without a word."""

import os

import pytest

from tests.support.index import source_tree
from tests.support.scripts import run_script

NEWER = "import os, tool; assert os.path.getmtime(tool.__file__) > os.path.getmtime('build.py')"


def test_the_resolver_sees_pythons_full_version(cli, index):
    index.add("lib", "1.1.5")
    index.add("lib", "1.3.5", python=">=3.11.1", requires=["late; python_full_version >= '3.11.1'"])
    index.add("late", "1.0")
    assert run_script(cli, "", "--with", "lib").cell["installed"] == {"late": "1.0", "lib": "1.3.5"}


def test_wheels_are_chosen_by_the_cells_glibc_and_python(cli, index):
    machine = os.uname().machine
    index.add("lib", "1.0", tag=f"cp38-abi3-manylinux_2_27_{machine}")
    index.add("lib", "2.0", tag=f"cp311-cp311-manylinux_2_99_{machine}")
    index.add("lib", "3.0", tag=f"cp312-cp312-manylinux2014_{machine}")
    index.add("lib", "4.0", tag=f"cp311-cp311-musllinux_1_2_{machine}")
    cell = run_script(cli, "", "--with", "lib").cell
    assert (cell["installed"], cell["platform"]) == ({"lib": "1.0"}, f"linux-{machine}")


def test_a_dependent_is_never_downgraded_to_avoid_source(cli, index):
    index.add("app", "0.11")
    index.add("app", "1.3", requires=["parser==4.9.*"])
    index.add("parser", "4.9.3", sdist=True)
    index.add("parser", "4.11")
    assert run_script(cli, "import parser", "--with", "app").cell["installed"] == {"app": "1.3", "parser": "4.9.3"}


def test_an_older_wheel_is_preferred_to_newer_source(cli, index):
    index.add("app", "1.0", requires=["hashing"])
    index.add("hashing", "1.0")
    index.add("hashing", "1.1", sdist=True, build="raise SystemExit('does not build')")
    assert run_script(cli, "", "--with", "app").cell["installed"] == {"app": "1.0", "hashing": "1.0"}


def test_wheels_are_preferred_all_the_way_down(cli, index):
    index.add("top", "2.0", sdist=True)
    index.add("top", "2.0", requires=["base>=2"], tag=f"cp36-cp36m-manylinux1_{os.uname().machine}")
    index.add("top", "1.0.1", requires=["base>=2"])
    index.add("top", "1.0", requires=["base<2"])
    for version, sdist in {"1.0": False, "1.1": True, "2.0": True}.items():
        index.add("base", version, sdist=sdist)
    assert run_script(cli, "", "--with", "top").cell["installed"] == {"base": "1.0", "top": "1.0"}


def test_source_is_built_in_each_cells_own_python(cli, index, backend):
    index.add("app", "1.0", sdist=True, build="import sys; REQUIRES = ['old'] if sys.version_info < (3, 8) else []")
    index.add("old", "1.0")
    result = run_script(cli, "import app", "--axis", "app=1.0", python="3.6,3.11")
    assert result.by("python", "installed") == {"3.6": {"app": "1.0", "old": "1.0"}, "3.11": {"app": "1.0"}}
    assert set(result.by("python").values()) == {"pass"}


def test_build_requirements_are_a_resolution_of_their_own(cli, index):
    index.add("tools", "30", released="2016-01-01")
    index.add("tools", "60", released="2022-01-01")
    index.add("app", "1.0", sdist=True, released="2017-01-01", requires=["tools"], build_requires=["tools>=40"])
    cell = run_script(cli, "import app", "--axis", "app=1.0", "--as-of", "2018-01-01").cell
    assert (cell["status"], cell["installed"]) == ("pass", {"app": "1.0", "tools": "30"})


def test_build_tools_look_newer_than_the_source_so_that_cython_generates_again(cli, index):
    index.add("tool", "1.0")
    project = source_tree("app", "1.0", build_requires=["tool"], build=NEWER)
    for name, text in project.items():
        cli.write(f"app/{name}", text)
    assert run_script(cli, "", "--axis", "app=./app").cell["status"] == "pass"


def test_source_is_built_once_for_all_cells_and_runs_until_a_rerun(cli, index, tmp_path):
    count = f"s = open({str(tmp_path / 'builds')!r}, 'a'); s.write('x'); CODE = f'print({{s.tell()}})'; s.close()"
    index.add("app", "1.0", sdist=True, build=count)
    for more, build in (([], "1"), (["--timeout", "99"], "1"), (["--rerun"], "2")):
        cells = run_script(cli, "import app", "--axis", "app=1.0", "--axis", "env.N=1,2", *more).cells
        assert [cell["log"].strip() for cell in cells] == [build, build]


def test_a_failed_build_is_unavailable_but_a_missing_compiler_is_an_error(cli, index):
    index.add("app", "1", sdist=True, build="raise SystemExit('app.c:1:1: error: no member named tp_print')")
    index.add("app", "2", sdist=True, build="import subprocess; subprocess.run(['gcc'], env={'PATH': '/none'})")
    result = run_script(cli, "", "--axis", "app=1,2")
    assert result.by("app") == {"1": "unavailable", "2": "error"}
    assert "tp_print" in result.by("app", "reason")["1"]
    assert "compiler" in result.by("app", "reason")["2"]


def test_the_users_resolver_settings_do_not_reach_the_lock(cli, index):
    index.add("lib", "1.0", released="2019-01-01")
    index.add("lib", "2.0")
    cli.write("uv.toml", 'resolution = "lowest"')
    pins = cli.write("pins.txt", "lib==1.0")
    env = {"UV_EXCLUDE_NEWER": "2019-06-01", "UV_RESOLUTION": "lowest", "UV_CONSTRAINT": pins, "PIP_CONSTRAINT": pins}
    assert run_script(cli, "", "--with", "lib", env=env).cell["installed"] == {"lib": "2.0"}


def test_other_systems_are_refused_with_the_reason(monkeypatch):
    from compatgrid.base.errors import HarnessError
    from compatgrid.model.target import host_platform

    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(HarnessError, match="needs Linux with glibc"):
        host_platform()
