import subprocess
import sys
from dataclasses import replace

import pytest
from packaging.requirements import Requirement

from compatgrid.commands.explain.constraints_file import constraints_file
from compatgrid.commands.explain.import_warning import warning_lines
from compatgrid.commands.explain.known_entries import known_section
from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.load import load_matrix
from compatgrid.model.record import Failure
from compatgrid.model.status import Status
from compatgrid.rules.findings import find
from tests.support.evidence import CAPSULE, dlpack, grid, record

ODD = Failure(type="ValueError", message="it's \"odd\": {x} # é ''' \\\nimport os; os.abort()")


def where(fails, error=CAPSULE, **axes):
    return [record(cell, error if fails(*cell.values()) else None) for cell in grid(**axes)]


GRIDS = {
    "three packages": dlpack(),
    "either": where(lambda a, b: "2" in (a, b), ODD, a="12", b="12"),
    "two windows": where(
        lambda a, b: b == "8.0.0" and a in ("7.4.3", "8.0.0a2"),
        a=["7.4.3", "7.4.4", "8.0.0a2", "8.0.0a3", "8.0.0"],
        b=["7.8.0", "8.0.0"],
    ),
    "pre-release": where(lambda a: a == "2.0.0", a=["1.9", "2.0.0rc1", "2.0.0"]),
    "tens": where(lambda a: a == "1.10", typing_ext=["1.9", "1.10", "1.11.0.post1"]),
}
GRIDS["tens"] = [record({"typing-ext": r.axes["typing_ext"]}, r.error) for r in GRIDS["tens"]]
MORE = {
    "absent": where(lambda a: a == "none", a=["none", "1.0"]),
    "switch": where(lambda a, on: (a, on) == ("2", "=no"), **{"a": "12", "env.ON": ["=no", "yes"]}),
    "python": where(lambda python, a: (python, a) == ("3.10", "1"), python=["3.9", "3.10"], a="12"),
}


@pytest.mark.parametrize("name", [*GRIDS, *MORE])
def test_known_entries_load_and_match_the_same_cells(name, tmp_path):
    records = (GRIDS | MORE)[name]
    section = known_section(find(records, ()), ())
    (tmp_path / "matrix.yaml").write_text("version: 1\nscenarios: {demo: {command: x}}\n" + section)
    entries = load_matrix(tmp_path / "matrix.yaml").known
    error = next(r.error for r in records if r.error)
    as_if_all_failed = [apply_known(replace(r, status=Status.FAIL, error=error), entries) for r in records]
    assert [r.status is Status.KNOWN for r in as_if_all_failed] == [bool(r.error) for r in records]
    assert len(entries) == (2 if name == "either" else 1)


def test_a_new_entry_leaves_a_like_error_of_another_cause_alone():
    texts = ["x" * 40 + " y " * 20 + end for end in ("one", "two")]
    records = [record({"a": str(n)}, Failure(type="E", message=text)) for n, text in enumerate(texts)]
    assert sorted(finding.cause.entry.match for finding in find(records, ())) == texts


@pytest.mark.parametrize("name", [*GRIDS, "python"])
def test_constraints_admit_no_failing_cell_and_some_passing_one(name):
    records = (GRIDS | MORE)[name]
    lines = constraints_file(find(records, ())).splitlines()
    wanted = [Requirement(line) for line in lines if line and not line.startswith("#")]

    def admitted(cell):
        python = {"python_version": cell.python.rpartition(".")[0], "python_full_version": cell.python}
        binding = [r for r in wanted if not r.marker or r.marker.evaluate(python)]
        return all(r.specifier.contains(cell.installed[r.name], prereleases=True) for r in binding)

    assert not any(admitted(cell) for cell in records if cell.error)
    assert any(admitted(cell) for cell in records if not cell.error)


def test_constraints_prefer_an_upgrade_and_name_the_other_ways_out():
    lines = constraints_file(find(dlpack(), ())).splitlines()
    assert lines[1:] == ["torch>=1.10", "# or: numpy<=1.21.6", "# or: thinc<=8.0.17"]
    assert 'a>=2; python_version >= "3.10"' in constraints_file(find(MORE["python"], ()))
    assert "# No constraint avoids a=none" in constraints_file(find(MORE["absent"], ()))


def test_constraints_for_one_issue_never_corner_another():
    old, new = Failure(type="Old", message=""), Failure(type="New", message="")
    records = [record({"a": a}, error) for a, error in (("1", None), ("2", old), ("3", None))]
    records += [record({"a": a}, error, scenario="other") for a, error in (("1", None), ("3", new))]
    assert [line for line in constraints_file(find(records, ())).splitlines() if line[:1] == "a"] == ["a<=1"]
    assert "# for this issue alone: a<=1" in constraints_file(find(records[1:] + records[1:2], ()))


DRIVER = """
import sys, warnings
code = compile(open(sys.argv[1]).read(), "warn", "exec")
for folder in sys.argv[2:]:
    sys.path.insert(0, folder)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exec(code, {})
    del sys.path[0]
    print(ascii([str(warning.message) for warning in caught]))
"""


def warnings_in(records, python, folder, entries=()):
    (folder / "warn.py").write_text(warning_lines(find(records, entries)), "ascii")
    sites = [folder / f"site [{n}]" for n in range(len(records))]
    for n, (site, cell) in enumerate(zip(sites, records, strict=True)):
        (site / "a.stray-1-info").mkdir(parents=True)
        for name, version in cell.installed.items():
            (site / f"{name.replace('-', '_').title()}-{version}{('.dist-info', '-py3.6.egg-info')[n % 2]}").mkdir()
    command = [python, "-I", "-S", "-c", DRIVER, folder / "warn.py", *sites]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize("name", [*GRIDS, "absent"])
def test_the_warning_fires_in_exactly_the_failing_environments(name, tmp_path):
    records = (GRIDS | MORE)[name]
    assert [said != "[]" for said in warnings_in(records, sys.executable, tmp_path)] == [bool(r.error) for r in records]


def test_the_warning_gives_the_rule_and_the_workaround(tmp_path):
    entry = Known(name="capsule", error="RuntimeError", workaround="Upgrade\ntorch.")
    said = "".join(warnings_in(dlpack(), sys.executable, tmp_path, [entry]))
    assert "thinc>=8.1.0 and numpy>=1.22.0 and torch<1.10" in said and r"Upgrade\ntorch." in said
