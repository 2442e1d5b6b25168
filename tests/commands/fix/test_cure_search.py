"""Which cure the search finds, and at what cost."""

import pytest
from packaging.specifiers import SpecifierSet

from compatgrid.commands.fix.cure_search import CureSearch, Hints
from compatgrid.commands.fix.wishes import find_compromise, wanted_moves
from compatgrid.search.version_lines import leaps, towards
from tests.commands.fix.made_lab import MadeLab, fails

GONE = "cannot import name 'frob' from 'dep'"
WRONG = fails("4 rows, not 2", kind="AssertionError")
NO_HINTS = Hints()


def cures(lab, wanted=None, hints=NO_HINTS):
    wanted = {name: SpecifierSet(text) for name, text in (wanted or {}).items()}
    found = CureSearch(lab, lab.run(wanted_moves(lab, wanted)), wanted, hints).cures()
    return [", ".join(map(str, cure.changes)) for cure in found]


def removed_name(app, dep, **_):
    return fails(GONE, "app") if app < 17 and dep >= 8 else None


def test_the_nearest_upgrade_comes_before_the_nearest_downgrade():
    lab = MadeLab(removed_name, app=5, dep=12)
    assert cures(lab) == ["app 1.5 → 1.17", "dep 1.12 → 1.7"]
    assert len(lab.tried) <= 15


def test_a_nearer_release_that_forces_a_second_change_is_passed_over():
    def caps_dep(moves):
        return {"dep": "1.7"} if moves.get("app") in [f"1.{minor}" for minor in range(6, 17)] else {}

    assert cures(MadeLab(removed_name, app=5, dep=12, forces=caps_dep))[0] == "app 1.5 → 1.17"


def test_a_held_package_stays():
    assert cures(MadeLab(removed_name, app=5, dep=12, held=["app"])) == ["dep 1.12 → 1.7"]


def test_a_cure_is_found_below_a_newest_release_that_fails_otherwise():
    def scenario(app, **versions):
        return fails("the script's own import is gone") if app >= 20 else removed_name(app, **versions)

    assert cures(MadeLab(scenario, app=5, dep=12))[0] == "app 1.5 → 1.17"


def test_a_downgrade_passes_over_several_breaks_in_a_row():
    def scenario(dep, **_):
        if dep >= 12:
            return fails("invalid pattern in the glob", "app", "dep")
        if dep >= 10:
            return fails("this file system is not supported", "app")
        return WRONG if dep >= 9 else None

    assert cures(MadeLab(scenario, app=5, dep=13)) == ["dep 1.13 → 1.8"]


def test_an_abandoned_package_is_cured_by_the_releases_of_its_own_day():
    def scenario(app, dep, other, **_):
        return fails("it fails somehow", "app") if dep > 3 or other > 4 else None

    lab = MadeLab(scenario, app=2, dep=30, other=30)
    assert cures(lab) == ["dep 1.30 → 1.3, other 1.30 → 1.4"]


def test_a_dependency_is_found_though_the_scripts_own_import_fails():
    def scenario(dep, **_):
        return fails("cannot import name 'Lazy' from 'app'") if dep >= 8 else None

    assert cures(MadeLab(scenario, app=5, dep=8)) == ["dep 1.8 → 1.7"]


def test_one_break_may_hide_the_next():
    def scenario(app, other, **_):
        if app < 9:
            return fails("the first thing is broken", "app", line=1)
        return fails("the second thing went wrong", "other", line=2) if other > 8 else None

    assert cures(MadeLab(scenario, app=5, other=10)) == ["app 1.5 → 1.9, other 1.10 → 1.8"]


def test_two_changes_that_work_only_together_are_found_with_no_traceback():
    def scenario(left, right, **_):
        return None if left >= 8 and right >= 14 else WRONG

    lab = MadeLab(scenario, app=5, left=5, right=5, idle=5)
    assert cures(lab) == ["left 1.5 → 1.8, right 1.5 → 1.14"]


def test_a_recent_release_that_no_traceback_names_is_found_among_many():
    others = {f"other{number}": 10 + number % 10 for number in range(30)}
    lab = MadeLab(lambda guilty, **_: WRONG if guilty >= 19 else None, app=5, guilty=20, **others)
    assert cures(lab) == ["guilty 1.20 → 1.18"]
    assert len(lab.tried) <= 30


def test_a_package_whose_presence_is_the_fault_is_removed():
    lab = MadeLab(
        lambda **has: WRONG if "speedup" in has else None, app=5, speedup=5, idle=5, spare=["idle", "speedup"]
    )
    assert cures(lab) == ["speedup 1.5 (removed)"]


def test_a_missing_package_is_added_at_its_newest_release_that_works():
    def scenario(tool=None, **_):
        return fails("No module named 'tool'", "app", kind="ModuleNotFoundError") if tool in (None, 29, 30) else None

    assert cures(MadeLab(scenario, app=5)) == ["tool 1.28 (added)"]


def test_python_changes_only_if_no_package_will_do():
    def scenario(python, app):
        return fails("no such attribute", "app") if python >= 10 and app < fixed_in else None

    fixed_in = 9
    assert cures(MadeLab(scenario, app=5)) == ["app 1.5 → 1.9"]
    fixed_in = 99
    assert cures(MadeLab(scenario, app=5)) == ["python 3.11 → 3.9"]


def test_a_recorded_pass_leads_to_a_release_that_no_probe_would_hit():
    lab = MadeLab(lambda dep, **_: None if dep == 17 else WRONG, app=5, dep=5, held=["python"])
    assert cures(lab) == []
    assert cures(lab, hints=Hints(recorded={"app": "1.9", "dep": "1.17"})) == ["dep 1.5 → 1.17"]


def test_a_wanted_package_moves_only_within_the_wish():
    lab = MadeLab(removed_name, app=5, dep=2)
    assert cures(lab, {"dep": ">=1.10"}) == ["app 1.5 → 1.17, dep 1.2 → 1.10"]


def test_the_nearest_release_may_itself_need_another_change():
    def scenario(app, dep, **versions):
        return fails("the script's own import is gone") if dep >= 20 else removed_name(app, dep, **versions)

    lab = MadeLab(scenario, app=5, dep=2)
    compromise = find_compromise(lab, {"dep": SpecifierSet("==1.25")}, NO_HINTS, {"dep": "1.25"})
    assert compromise.cures[0].versions == {"python": "3.11", "app": "1.17", "dep": "1.19"}
    assert compromise.beyond.versions["dep"] == "1.20"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("2.5.1 2.5.0 2.4.2 2.4.1 2.3.0 2.2.0 2.1.0 2.0.0", ["2.4.2", "2.3.0", "2.1.0", "2.0.0"]),
        ("2.5.1 2.5.0", ["2.5.0"]),
        ("", []),
    ],
)
def test_leaps_double_by_minor_version(line, expected):
    assert [line.split()[place] for place in leaps(line.split(), "2.5.2")] == expected


def test_a_line_runs_either_way_and_ends_at_its_end():
    versions = ["1.0", "1.1", "1.2", "1.4"]
    assert towards(versions, "1.0", "1.3") == ["1.1", "1.2", "1.3"]
    assert towards(versions, "1.4", "1.0") == ["1.2", "1.1", "1.0"]


def test_for_a_module_that_python_dropped_an_older_python_comes_before_older_dependencies():
    def scenario(python, **_):
        return fails("No module named 'cgi'", "app", kind="ModuleNotFoundError") if python >= 13 else None

    lab = MadeLab(scenario, python="3.13", app=5, dep=12)
    lab.provider_of = lambda module, base: None
    assert cures(lab) == ["python 3.13 → 3.12"]
    tried = [experiment.versions for experiment in lab.tried.values()]
    assert {versions["python"] for versions in tried} == {"3.13", "3.12"}
    assert {versions["dep"] for versions in tried} <= {"1.12", "1.30"}
