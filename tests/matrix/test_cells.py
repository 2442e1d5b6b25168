"""From a sound file to its cells."""

import pytest

from compatgrid.matrix.adhoc import adhoc_matrix, read_settings
from compatgrid.matrix.expand import Selection, expand
from compatgrid.model.cell import HOST_PYTHON
from compatgrid.model.settings import Settings
from tests.matrix.files import Catalog, one


def test_a_product_less_exclusions_plus_whole_cells_and_blocks(files):
    text = one("""
        matrix: {python: [3.9, 3.10], torch: [1.9.0, 1.10.0]}
        exclude:
          - {torch: "<1.10", python: ">=3.10", reason: no wheels}
          - {torch: 1.10, python: 3.9}
        include:
          - {python: 3.9, torch: 1.10.0}
        blocks:
          - matrix: {numpy: [latest, none]}
    """)
    assert files.rows(text) == ["3.9 1.9.0", "3.10 1.10.0", "3.9 1.10.0", "latest", "none"]


def test_a_bare_scenario_is_one_cell_of_its_default_script(files):
    (files.folder / "scenarios").mkdir()
    (files.folder / "scenarios/smoke.py").touch()
    (cell,) = files.cells("version: 1\nscenarios:\n  smoke:\n")
    assert (cell.scenario.script, cell.python, cell.device) == ("scenarios/smoke.py", HOST_PYTHON, "cpu")


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("numpy: [1.23.*, latest, pre, none, 2.0.0rc1, 1.0+cpu]", "1.23.* latest pre none 2.0.0rc1 1.0+cpu"),
        ("numpy: 1.21..2.0", "1.21.0 1.21.6 1.22.0 1.22.4 2.0.0"),
        ("numpy: [1.21.0, 1.21..1.21.6]", "1.21.0 1.21.6"),
        ("numpy: {range: '>=1.21,<2'}", "1.21.0 1.21.6 1.22.0 1.22.4"),
        ("numpy: {range: '>=1.21,<2', each: minor}", "1.21.6 1.22.4"),
        ("numpy: {range: 1.21..2.0, each: minor}", "1.21.6 1.22.4 2.0.0"),
        ("numpy: {range: '>=1', each: major}", "1.22.4 2.0.1"),
        ("python: 3.9..3.10", "3.9 3.10"),
        ("python: 3.9.7..3.10.0", "3.9.7 3.9.23 3.10.0"),
        ("python: 3.9.7..3.9", "3.9.7 3.9.23"),
        ("python: {range: '>3.8,<=3.10', each: minor}", "3.9 3.10"),
        ("python: {range: '!=3.9', each: minor}", "3.8 3.10 3.11"),
        ("python: [3.9, 3.9.0, 3.9.*]", "3.9 3.9.0"),
        ("cuda: [10.0, 12.6]", "10.0 12.6"),
        ("env.ORDER: ['1.0', '1.00', 'a..b', no]", "1.0 1.00 a..b no"),
        ("a: [., 'git+https://example.test/a.git@v1..2']", ". git+https://example.test/a.git@v1..2"),
    ],
)
def test_values(files, axis, expected):
    assert files.rows(one(f"matrix: {{{axis}}}")) == expected.split()


def test_an_axis_keeps_its_extras_and_is_selected_without_them(files):
    (cell,) = files.cells(one("matrix: {'spaCy[Lookups,cuda100]': [2.3.9, 3.0]}"), where=["spacy<3"])
    assert cell.axes == {"spacy[cuda100,lookups]": "2.3.9"}


NESTED_SETTINGS = one(
    """
    timeout: 2m
    with: [b]
    matrix: {env.X: [axis]}
    blocks: [{timeout: 5, memory: 1.5G, with: [], network: true, matrix: {device: stub}}]
    """,
    "defaults: {timeout: 1, with: [a], repeat: 3, as_of: 2022-08-10, env: {X: 1, Y: 3.10}}",
)


def test_a_scenarios_setting_wins_over_the_default(files):
    own, _ = files.cells(NESTED_SETTINGS)
    env = {"X": "1", "Y": "3.10"}
    assert own.settings.as_written() == {"timeout": 120, "with": ["b"], "repeat": 3, "as_of": "2022-08-10", "env": env}


def test_a_blocks_setting_wins_over_its_scenarios(files):
    own, block = files.cells(NESTED_SETTINGS)
    changed = {name: value for name, value in block.settings if value != getattr(own.settings, name)}
    assert changed == {"timeout": 5, "memory": 1.5 * 2**30, "requirements": (), "network": True}


def test_an_axis_wins_over_a_variable_of_the_settings(files):
    own, _ = files.cells(NESTED_SETTINGS)
    assert own.env == {"X": "axis", "Y": "3.10"}


def test_a_stub_cell_is_a_probe(files):
    assert [cell.probe for cell in files.cells(NESTED_SETTINGS)] == [False, True]


def test_a_flag_wins_over_all_and_changes_no_id(files):
    own, block = files.cells(NESTED_SETTINGS)
    flagged = files.cells(NESTED_SETTINGS, settings=read_settings({"timeout": "7"}))
    assert [(cell.id, cell.settings.timeout) for cell in flagged] == [(own.id, 7), (block.id, 7)]


def test_exclusions_test_what_a_floating_value_stands_for(files):
    text = one("""
        matrix: {python: [3.9, 3.10], numpy: [latest, pre, 1.22.*, none]}
        exclude: [{numpy: ">=2.1"}, {python: ">=3.10.5", numpy: "<2"}]
    """)
    assert files.rows(text) == ["3.9 latest", "3.9 1.22.*", "3.9 none", "3.10 latest", "3.10 none"]


def test_profiles(files):
    text = one("matrix: {a: [1, 2]}\nblocks: [{profiles: quick, matrix: {a: [2, 3]}}]")
    assert files.rows(text) == ["1", "2"]
    assert files.rows(text, profiles=("quick",)) == ["2", "3"]
    assert [cell.settings.profiles for cell in files.cells(text, profiles=None)][1] == ("default", "quick")


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"scenarios": ("t",)}, "there is no scenario 't'"),
        ({"profiles": ("defualt",)}, "did you mean 'default'?"),
        ({"where": ["numpi<2"]}, "did you mean 'numpy'?"),
        ({"where": ["numpy<1"]}, "no cell is selected"),
        ({"where": ["device=cuda"]}, "no cell is selected"),
    ],
)
def test_an_empty_selection_is_an_error(files, selection, message):
    assert message in files.problems(one("matrix: {numpy: 1.21.0}"), **selection)[0]


def test_a_range_with_no_release_is_an_error(files):
    assert "numpy has no release in >=7,<=8" in files.problems(one("matrix: {numpy: 7..8}"))[0]


def test_an_id_never_changes_between_releases(files):
    assert files.ids(one("matrix: {python: 3.9, numpy: [1.22.0, latest]}")) == ["s-7c9f1375", "s-934d815f"]


@pytest.mark.parametrize(
    "section",
    [
        "matrix: {NumPy: v1.22, python: [3.9]}",
        "include: {python: 3.9, numpy: 1.22.0}",
        "matrix: {python: 3.9, numpy: 1.22.0..1.22.4}",
        "as_of: 2022-01-01\ntimeout: 9\nwith: [a]\nmatrix: {python: [3.9, 3.10], numpy: [1.22.0, 2.0.0]}",
        "blocks: [{timeout: 9, matrix: {python: 3.9, numpy: 1.22.0}}, {matrix: {python: 3.9, numpy: 2.0}}]",
        "matrix: {python: 3.9, numpy: 1.22.0}\nblocks: [{as_of: release, matrix: {python: 3.9, numpy: 1.22.0}}]",
    ],
)
def test_an_id_outlives_edits_that_leave_its_cell_alone(files, section):
    assert files.ids(one(section))[0] == files.ids(one("matrix: {python: 3.9, numpy: 1.22.0}"))[0]


@pytest.mark.parametrize(
    "axes", ["{}", "{numpy: latest}", "{numpy: 1.21.1..1.21.6}", "{python: {range: '>=3.9.5,<3.9.9', each: minor}}"]
)
def test_cells_that_only_settings_tell_apart_are_all_kept(files, axes):
    settings = ["timeout: 300", "as_of: 2022-01-01", "as_of: 2023-01-01", "env: {A: b}", "profiles: x, expect: pass"]
    blocks = [f"{{{setting}, matrix: {axes}}}" for setting in settings]
    text = one(f"blocks: [{', '.join(blocks)}]")
    ids = files.ids(text, profiles=None)
    assert len(set(ids)) == 5
    assert files.ids(text, profiles=("x",)) == ids[-1:]
    assert files.ids(one(f"blocks: [{', '.join(reversed(blocks))}]"), profiles=None) == ids[::-1]


def test_an_exclusion_that_needs_the_index_hides_no_sibling(files):
    block = "matrix: {python: 3.9}, exclude: {python: '<3.9.5'}"
    assert len(files.ids(one(f"blocks: [{{{block}}}, {{as_of: release, {block}}}]"))) == 2


def test_no_cell_is_lost_when_two_hashes_collide(files, monkeypatch):
    monkeypatch.setattr("compatgrid.model.cell.digest", lambda name, axes, marks: "b" * 8 if marks else "a" * 8)
    assert files.ids(one("matrix: {a: [1, 2]}")) == ["s-aaaaaaaa", "s-bbbbbbbb"]


def test_flags_give_the_cells_that_a_file_would(files):
    (script := files.folder / "s.py").touch()
    matrix = adhoc_matrix(script, ["python=3.9,3.10", "NumPy=1.21..1.22"], Settings())
    ids = [cell.id for cell in expand(matrix, Selection(), Catalog())]
    assert ids == files.ids(one("matrix: {python: [3.9, 3.10], numpy: [1.21.0, 1.21.6, 1.22.0]}"))
