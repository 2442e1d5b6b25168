"""A conflict rests on real requirements, and is told from a release that cannot be had."""

import pytest

from compatgrid.base.errors import Conflict, Unavailable
from tests.support.scripts import run_script

OLD = "cp37-cp37m-manylinux1_x86_64"


def test_source_is_built_before_another_wheels_requirements_rule_it_out(cli, index):
    for version in ("1.0", "2.0"):
        index.add("lib", version)
    for version, guessed, real in (("1", "lib<2", "lib"), ("2", "lib<2", "lib<1.5"), ("3", "missing", "lib")):
        index.add("app", version, tag=OLD, requires=[guessed])
        index.add("app", version, sdist=True, requires=[real])
    index.add("glue", "1", tag=OLD, requires=["lib<2"])
    index.add("glue", "1", sdist=True, build="raise SystemExit('no compiler')")
    index.add("app", "4", requires=["glue"])
    axes = ("--axis", "app=1,2,3,4", "--axis", "lib=2.0")
    result = run_script(cli, "import app", *axes)
    assert result.by("app") == {"1": "pass", "2": "conflict", "3": "pass", "4": "conflict"}
    assert "lib<1.5" in result.by("app", "reason")["2"]
    assert "does not build" in result.by("app", "reason")["4"]


def test_a_plan_claims_no_conflict_that_only_a_build_could_show(index, resolve):
    index.add("lib", "2.0")
    index.add("app", "1", tag=OLD, requires=["lib<2"])
    index.add("app", "1", sdist=True)
    assert resolve("app==1", "lib==2.0")[0] == {"app": "1", "lib": "2.0"}


def test_a_given_wheel_conflicts_as_a_release_would(cli, index):
    index.add("base", "1.0")
    index.add("base", "2.0")
    name = index.add("lib", "2.0", requires=["base>=2"])
    (cli.folder / name).write_bytes(index.files[name])
    del index.pages["lib"]
    index.add("app", "1", requires=["lib<2"])
    index.add("app", "2", requires=["lib", "base<2"])
    index.add("app", "3", requires=["lib", "missing"])
    index.add("app", "4", requires=["lib"])
    result = run_script(cli, "", "--axis", "app=1,2,3,4", "--axis", f"lib=./{name}")
    assert result.by("app") == {"1": "conflict", "2": "conflict", "3": "unavailable", "4": "pass"}
    assert run_script(cli, "", "--axis", f"lib=./{name}", "--with", "lib<2").cell["status"] == "conflict"


@pytest.mark.parametrize("how", [{"yanked": True}, {"released": "2022-01-01"}])
def test_a_pin_that_is_yanked_or_new_does_not_hide_a_conflict(index, resolve, how):
    index.add("lib", "2.0", **how)
    index.add("base", "1.0")
    index.add("base", "2.0")
    index.add("app", "1", requires=["lib>=2", "base<2"])
    with pytest.raises(Conflict, match="base<2"):
        resolve("app==1", "base==2.0", "lib==2.0", as_of="2021-01-01")


def test_as_of_is_not_blamed_where_no_date_would_help(index, resolve):
    index.add("lib", "1.0")
    index.add("lib", "2.0", released="2022-01-01")
    index.add("app", "1", requires=["lib>=2"])
    with pytest.raises(Conflict, match="lib>=2"):
        resolve("app==1", "lib==1.0", as_of="2021-01-01")


def test_preferring_an_older_wheel_to_source_is_noted(index, resolve):
    index.add("lib", "1.0")
    index.add("lib", "2.0", sdist=True)
    assert resolve("lib") == ({"lib": "1.0"}, "pip would build lib 2.0 from source; this cell takes the wheel of 1.0.")


def test_a_conflict_blames_its_packages_and_no_others(index, resolve):
    for name, version in (("lib", "1.0"), ("lib", "2.0"), ("bystander", "1.0")):
        index.add(name, version)
    index.add("app", "1", requires=["lib<2"])
    with pytest.raises(Conflict) as raised:
        resolve("app==1", "lib==2.0", "bystander")
    assert raised.value.blamed == {"app", "lib"}


def test_a_conflict_blames_a_package_that_only_others_require(index, resolve):
    for version in ("1.0", "2.0"):
        index.add("shared-lib", version)
    index.add("old", "1", requires=["Shared_Lib<2"])
    index.add("new", "1", requires=["shared-lib>=2"])
    with pytest.raises(Conflict) as raised:
        resolve("old==1", "new==1")
    assert raised.value.blamed == {"old", "new", "shared-lib"}


def test_a_missing_release_blames_its_package(index, resolve):
    index.add("lib", "1.0")
    with pytest.raises(Unavailable) as raised:
        resolve("lib==2.0")
    assert raised.value.blamed == {"lib"}
