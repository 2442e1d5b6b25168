"""`explain` and `check` through the real command."""

from compatgrid.results.folder import to_line
from tests.support.evidence import CAPSULE, environment, record

SCRIPT = """
import app, dep
if app.__version__ == "1.0" and dep.__version__ >= "2":
    raise RuntimeError("dep has changed")
"""
MATRIX = """
version: 1
scenarios:
  pair:
    script: pair.py
    matrix: {app: [1.0, 1.1], dep: [1.0, 2.0]}
"""


def publish(index):
    for version in ("1.0", "1.1"):
        index.add("app", version, requires=["dep>=1"])
    for version in ("1.0", "1.5", "2.0"):
        index.add("dep", version)


def test_from_a_red_cell_to_a_known_issue_and_an_answer_for_a_user(cli, index, tmp_path):
    publish(index)
    cli.write("pair.py", SCRIPT)
    cli.write("matrix.yaml", MATRIX)
    assert cli("run").code == 1

    explained = cli("explain", "--json")
    (cause,) = explained.json["causes"]
    assert (explained.code, cause["rule"]) == (0, "dep>=2.0 and app<1.1")
    assert [gap["releases"] for gap in cause["reach"]["gaps"]] == [["1.5"]]
    assert [(b["package"], b["declared"], b["add"]) for b in cause["loose_bounds"]] == [("app", ">=1", "<2")]

    cli.write("matrix.yaml", MATRIX + cli("explain", "--format", "known").out + "    workaround: Upgrade app.\n")
    index.files["report.json"] = cli("report", "--format", "json").out.encode()
    report = ("--report", f"{index.root}/files/report.json")
    affected = cli("check", *report, stdin="App==1.0\r\ndep==2.0\r\n", cwd=tmp_path)
    assert affected.code == 1
    for said in ("Known issue pair-dep-has-changed", "Upgrade app.", "pip install app==1.1"):
        assert said in affected.out

    passing = cli("check", "--json", env={"VIRTUAL_ENV": environment(tmp_path / "env", app="1.1", dep="2.0")})
    assert (passing.code, passing.json["answer"]) == (0, "passes")
    untested = cli("check", "-", "--require-tested", stdin="app 1.0\ndep 1.5\n")
    assert untested.code == 3 and "never tested" in untested.out


def test_the_warning_works_in_real_cells_on_the_oldest_python(cli, index):
    publish(index)
    records = [record({"app": "1.0", "dep": "1.0"}), record({"app": "1.0", "dep": "2.0"}, CAPSULE)]
    cli.write("results/runs/made.jsonl", "".join(map(to_line, records)))
    cli.write(
        "warn.py", 'import warnings\nwarnings.simplefilter("error")\n' + cli("explain", "--format", "warning").out
    )
    errors = cli("run", "warn.py", "--axis", "python=3.6", "--axis", "dep=1.0,2.0", "--json").by("dep", "error")
    assert errors["1.0"] is None
    assert errors["2.0"]["type"] == "RuntimeWarning" and "dep>=2.0" in errors["2.0"]["message"]


def test_mistakes_are_named_and_an_index_that_is_down_costs_only_a_message(cli, index):
    assert "nothing is recorded in results" in cli("explain").err
    records = [record({"a": "1"}), record({"a": "2"}, CAPSULE), record({"a": "2"}, CAPSULE, scenario="red")]
    cli.write("results/runs/made.jsonl", "".join(map(to_line, records)))
    for arguments, said in (
        (("explain", "dmeo"), "did you mean 'demo'?"),
        (("explain", "--issue", "x"), "no recorded failure is called 'x'"),
        (("check", "-", "--run"), "--run needs an interpreter"),
    ):
        result = cli(*arguments, stdin="a==1\n")
        assert result.code == 2 and said in result.err
    assert cli("explain", "red.py").code == 1
    index.fail("simple", 403)
    result = cli("explain", "demo")
    assert result.code == 0 and "a between 1 and 2" in result.out and "403" in result.err
