"""A cell that does not resolve is a conflict, unavailable, or an error, and never the wrong one."""

import pytest

from compatgrid.base.errors import Conflict, Unavailable
from tests.support.scripts import run_script


@pytest.fixture
def apps(index):
    """Each release of app but the last has another fault, when it is to go with lib 2.0 as of 2021."""
    index.add("lib", "2.0")
    index.add("lib", "1.0")
    index.add("late", "1.0", released="2022-01-01")
    index.add("app", "1", requires=["lib<2"])
    index.add("app", "2", requires=["missing"])
    index.add("app", "3", tag="cp311-cp311-win_amd64")
    index.add("app", "4", python="<3.8")
    index.add("app", "5", requires=["late"])
    index.add("app", "6", requires=["lib"])


@pytest.mark.parametrize(
    ("version", "verdict", "reason"),
    [
        ("1", Conflict, "app==1 depends on lib<2"),
        ("2", Unavailable, "missing"),
        ("3", Unavailable, "has no file that installs on Python 3.11"),
        ("4", Unavailable, "has no file that installs on Python 3.11"),
        ("7", Unavailable, "^app has no release 7$"),
    ],
)
def test_conflict_needs_each_requirement_to_resolve_alone(apps, resolve, version, verdict, reason):
    with pytest.raises(verdict, match=reason) as raised:
        resolve(f"app=={version}", "lib==2.0", as_of="2021-01-01")
    assert "as_of" not in str(raised.value)


def test_as_of_is_named_where_a_later_date_would_do(apps, resolve):
    with pytest.raises(Unavailable, match="as_of 2021-01-01"):
        resolve("app==5", "lib==2.0", as_of="2021-01-01")


def test_cells_that_do_not_resolve_do_not_fail_the_run(apps, cli):
    result = run_script(cli, "", "--axis", "app=1,2,6", "--axis", "lib=2.0")
    assert result.by("app") == {"1": "conflict", "2": "unavailable", "6": "pass"}
    assert result.code == 0


def test_a_pair_that_only_as_of_keeps_apart_is_unavailable(cli, index):
    index.add("app", "1.0", requires=["glue"])
    index.add("glue", "1.0", requires=["lib<2"])
    index.add("glue", "2.0", requires=["lib"], released="2022-01-01")
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    result = run_script(cli, "", "--axis", "app=1.0", "--axis", "lib=2.0", "--as-of", "2021-01-01")
    assert (result.cell["status"], "as_of 2021-01-01" in result.cell["reason"]) == ("unavailable", True)
    assert result.code == 3, "nothing was executed"


def test_none_conflicts_with_a_package_that_needs_it(cli, index):
    index.add("app", "1.0", requires=["lib"])
    index.add("lib", "1.0")
    cell = run_script(cli, "", "--axis", "app=1.0", "--axis", "lib=none").cell
    assert (cell["status"], cell["reason"].startswith("lib must not be installed")) == ("conflict", True)


@pytest.mark.parametrize(
    ("path", "status"), [("simple/app", 401), ("simple/lib", 403), ("simple/lib", 503), ("files/lib", 404), ("", 404)]
)
def test_an_index_that_refuses_gives_error(cli, index, path, status):
    index.add("app", "1.0", requires=["lib"])
    index.add("lib", "1.0")
    index.fail(f"^/{path}", status)
    result = run_script(cli, "", "--axis", "app=1.0")
    assert (result.cell["status"], result.code) == ("error", 3)
    assert str(status) in result.cell["reason"]
    assert "127.0.0.1" not in result.out


def test_an_index_that_is_down_gives_error(cli, index):
    index.close()
    assert run_script(cli, "", "--axis", "app=1.0").cell["status"] == "error"


def test_a_project_that_the_index_lacks_is_unavailable(cli, index):
    cell = run_script(cli, "", "--axis", "pyhton=3.9").cell
    assert cell["status"] == "unavailable"
    assert cell["reason"] == "the index has no project named pyhton; did you mean the axis 'python'?"


def test_an_index_without_dates_cannot_serve_as_of(cli, index):
    index.html = True
    index.add("lib", "1.0")
    result = run_script(cli, "import lib", "--axis", "lib=1.0,latest", "--as-of", "2021-01-01")
    assert result.by("lib") == {"1.0": "pass", "latest": "error"}
    assert "no upload dates" in result.by("lib", "reason")["latest"]


def test_an_index_that_has_gone_or_is_mistyped_does_not_lack_every_project(cli, index):
    index.add("lib", "1.0")
    index.add("new", "1.0")
    assert run_script(cli, "", "--axis", "lib=latest").code == 0
    mistyped = {"UV_INDEX": f"{index.root}/simpel/"}
    assert run_script(cli, "", "--axis", "private=1.0", env=mistyped).cell["status"] == "error"
    index.fail("^/simple/$", 404)
    assert run_script(cli, "", "--axis", "typo=1.0").cell["status"] == "unavailable", "it has no root, but it works"
    index.fail("", 404)
    assert run_script(cli, "", "--axis", "new=latest", "--as-of", "2021-01-01").cell["status"] == "error"
    index.faults.clear()
    assert run_script(cli, "", "--axis", "new=latest", "--as-of", "2021-01-01").cell["status"] == "pass"
