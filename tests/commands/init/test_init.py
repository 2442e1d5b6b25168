"""`init`, through the command."""

import json
import subprocess

import jsonschema
import yaml

from tests.support.index import source_tree

WORKFLOW = ".github/workflows/compatgrid.yml"


def write_project(cli, folder=".", needs=(), code=""):
    files = source_tree("mine", "1.0", code=code, requires=[*needs, "aid; extra == 'test'"])
    files["pyproject.toml"] += f"[project]\nname = 'mine'\nrequires-python = '==3.11.*'\ndependencies = {list(needs)}\n"
    files["pyproject.toml"] += "optional-dependencies.test = ['aid']\n"
    for name, text in files.items():
        cli.write(f"{folder}/{name}", text)


def test_the_grid_finds_a_lower_bound_that_is_too_low(cli, index):
    cli.add_public_index()
    for version in ("0.9", "1.0", "1.1", "2.0"):
        index.add("timeout", version, code="NEW = 1" if version == "1.1" else "")  # a package named like a setting
    index.add("aid", "1.0")
    write_project(cli, needs=["timeout>=1.0,<2"], code="import timeout")
    cli.write("pytest.ini", "[pytest]\npython_functions = check_*")
    cli.write("tests/test_it.py", "import aid, mine\ndef check_new(): assert mine.timeout.NEW")
    assert cli("init").code == 0
    text = (cli.folder / "matrix.yaml").read_text()
    schema = cli.folder / text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))

    cells = cli("run", "--json").cells
    assert [(cell["installed"]["timeout"], cell["status"]) for cell in cells] == [
        ("1.1", "pass"),
        ("1.0", "fail"),
        ("1.1", "pass"),
    ]
    assert cells[1]["error"]["test"] == "tests.test_it::check_new"


def test_nothing_is_overwritten(cli):
    write_project(cli)
    cli.write("matrix.schema.json", "mine")
    assert cli("init", "--json").json["written"] == ["matrix.yaml"]
    cli.write("matrix.yaml", "edited")
    assert cli("init").code == 2
    assert cli("init", "--workflow", "--json").json == {"version": 1, "written": [WORKFLOW], "kept": ["matrix.yaml"]}
    cli.write(WORKFLOW, "edited")
    assert cli("init", "--workflow").code == 2
    assert [(cli.folder / name).read_text() for name in ("matrix.yaml", WORKFLOW, "matrix.schema.json")] == [
        "edited",
        "edited",
        "mine",
    ]


def test_a_folder_that_is_no_project_is_left_empty(cli):
    result = cli("init", "--workflow")
    assert (result.code, "has no pyproject.toml" in result.err, list(cli.folder.iterdir())) == (2, True, [])


def test_a_project_inside_a_repository_with_its_matrix_elsewhere(cli):
    subprocess.run(["git", "init", "--quiet", cli.folder], check=True)
    write_project(cli, "it's côde")
    cli.write("it's côde/tests/test_a.py", "")
    assert cli("init", "--workflow", "-f", "ci/grid.yaml", cwd=cli.folder / "it's côde").code == 0
    workflow = yaml.safe_load((cli.folder / WORKFLOW).read_text())
    assert "schedule" in workflow[True]  # `on`, to YAML 1.1
    file = workflow["jobs"]["grid"]["with"]["file"]
    assert cli("plan", "--no-costs", "--json", "-f", file).cell["axes"] == {"mine": "..", "python": "3.11"}
