"""Which releases `fix` may try, which Python it takes where none is stated, and when it stops."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from compatgrid.commands.fix.guesses import Guesser, target_for
from compatgrid.commands.fix.lab import Lab, TimeToProve
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.shelf import Shelf
from compatgrid.commands.fix.statement import Statement
from compatgrid.model.cell import HOST_PYTHON, Cell, Scenario
from compatgrid.model.releases import Release, unlisted_file
from compatgrid.model.settings import Settings
from compatgrid.model.target import listing_platform
from compatgrid.search.strangers import Strangers
from tests.commands.fix.made_lab import MadeLab, fails
from tests.support.texts import read, traceback

CELL = Cell(id="", scenario=Scenario(name="s", root=Path()), axes={}, settings=Settings())
PYTHONS = [Release(f"3.{minor}.0", f"{2011 + minor}-10-01", False) for minor in range(7, 15)]
PURE = "py3-none-any"


def compiled_for(minor):
    return f"cp3{minor}-cp3{minor}-manylinux2014_{listing_platform().machine}"


def release(version, day, *tags, size=1000):
    """It has source, and a wheel for each tag."""
    wheels = [unlisted_file(f"app-{version}-{tag}.whl")._replace(size=size) for tag in tags]
    return Release(version, day, False, (unlisted_file(f"app-{version}.tar.gz"), *wheels))


def shelf_of(*releases):
    published = {"python": PYTHONS, "app": list(releases)}
    return Shelf(SimpleNamespace(catalog=SimpleNamespace(releases=lambda name, cell: published[name])), CELL)


@pytest.mark.parametrize(("size", "usable"), [(400_000, ["1", "2", "3"]), (14_000_000, ["3"]), (None, ["3"])])
def test_source_is_tried_unless_its_wheels_show_a_long_build(size, usable):
    shelf = shelf_of(
        release("1", "2018-01-01"),
        release("2", "2020-01-01", compiled_for(8), size=size),
        release("3", "2023-01-01", compiled_for(11), size=size),
    )
    assert shelf.usable_versions("app", target_for("3.11")) == usable


def test_of_ancient_source_only_the_last_release_is_tried():
    shelf = shelf_of(release("1", "2012-01-01"), release("2", "2015-01-01"), release("3", "2022-01-01", PURE))
    assert shelf.usable_versions("app", target_for("3.11")) == ["2", "3"]


def first_python(text, app, *, is_own=False):
    reading = read(text)
    question = FixQuestion(
        cell=CELL,
        statement=Statement(reading=reading, is_own=is_own),
        stated=reading.versions,
        imports=["app"],
        wanted={},
        held=frozenset(),
        last_day="2025-12-01",
        is_grid_cell=False,
    )
    return Guesser(question, None, shelf_of(app), Strangers(are_allowed=True)).first_guess().python


ERROR = traceback("KeyError: 1", "app/core.py", site="C:/venv/Lib/site-packages")


@pytest.mark.parametrize(
    ("text", "app", "python"),
    [
        ("app: 1.0", release("1.0", "2021-06-01", PURE), "3.9"),
        ("app: 1.0", release("1.0", "2021-11-01", PURE), "3.9"),  # few had 3.10 yet
        ("app: 1.0", release("1.0", "2021-06-01"), "3.9"),
        ("app: 1.0", release("1.0", "2021-06-01", compiled_for(7), compiled_for(8)), "3.8"),
        ("app: 1.0", release("1.0", "2021-11-01", compiled_for(10)), "3.10"),
        ("Python: 3.12\napp: 1.0", release("1.0", "2021-06-01", PURE), "3.12"),
        ("It stops.", release("1.0", "2021-06-01", PURE), "3.10"),  # four years before the last day
    ],
)
def test_a_report_gets_the_python_of_its_time_that_its_wheels_allow(text, app, python):
    assert first_python(f"{text}\n\n{ERROR}", app) == python


def test_the_users_own_project_gets_the_hosts_python_if_its_wheels_allow_that():
    assert first_python("app==1.0", release("1.0", "2019-06-01", PURE), is_own=True) == HOST_PYTHON
    assert first_python("app==1.0", release("1.0", "2019-06-01", compiled_for(8)), is_own=True) == "3.8"


@pytest.mark.parametrize(
    "head",
    ['version = 1\nrequires-python = "==3.8.*"', '[metadata]\n[[metadata.targets]]\nrequires_python = "==3.8.*"'],
)
def test_the_python_is_one_that_the_lock_is_for(head):
    lock = f'{head}\n[[package]]\nname = "app"\nversion = "1.0"\n'
    assert first_python(lock, release("1.0", "2024-06-01", PURE), is_own=True) == "3.8"


def test_late_in_the_budget_the_search_stops_at_its_best_cure():
    trials = SimpleNamespace(is_late=False)
    start = SimpleNamespace(trial=SimpleNamespace(cell=CELL), left_out={})
    lab = Lab(trials, shelf_of(), None, start, held=(), jobs=1, any_cure_will_do=True)
    made = MadeLab(lambda app, **_: fails("broken") if app < 7 else None, app=5, dep=5)
    lab._run_all = lambda all_moves, joining: made.run_all(all_moves)
    lab._left_out = SimpleNamespace(in_the_way_of=lambda cure: {})

    for moves in [{"app": "1.20"}, {"app": "1.10"}, {"app": "1.8", "dep": "1.6"}, {"app": "1.6"}]:
        lab.run(moves)
    trials.is_late = True
    with pytest.raises(TimeToProve) as late:
        lab.run({"app": "1.7"})
    assert late.value.cure.moves == {"app": "1.10"}
