"""What `init` makes of the workflows that a project already has."""

import shlex
import textwrap

import pytest
import yaml

from compatgrid.commands.init.github.documents import combinations
from compatgrid.commands.init.github.expressions import filled, holds
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call
from compatgrid.commands.init.stated.shell_reading import Shell
from tests.commands.init.projects import rows

CI = ".github/workflows/ci.yml"


def written(tmp_path):
    return yaml.safe_load((tmp_path / "my côde/matrix.yaml").read_text())["scenarios"]["tests"]


def test_a_matrix_with_its_steps_and_services(init, caplog, tmp_path):
    workflow = """
        on: [push]
        env: {FORCE_COLOR: 1}
        jobs:
          build:
            runs-on: ${{ matrix.os }}\t# a tab
            continue-on-error: ${{ matrix.trial || false }}
            strategy:
              matrix:
                os: [ubuntu-latest, windows-latest]
                python: [3.10, 3.12-dev]
                web: [4.2.9, 5.0.3]
                exclude: [{python: "3.10", web: 5.0.3}]
                include: [{os: ubuntu-latest, python: "3.13", web: 5.1.2, trial: true}]
            services:
              db: {image: "postgres:15-alpine", env: {POSTGRES_DB: app}, ports: ["5433:5432"]}
              cache: {image: memcached}
            steps:
              - uses: actions/setup-python@v5
                with: {python-version: "${{ matrix.python }}"}
              - uses: someone/setup-fortran@v1
              - run: |
                  sudo apt-get install -y gettext
                  pip install --upgrade pip -e '.[fast]' --group test web==${{ matrix.web }}
                  echo "MODE=strict" >> "$GITHUB_ENV"
                  npm run build
              - run: pip install aid
                if: runner.os == 'Windows'
              - run: make test
                env:
                  PORT: ${{ job.services.db.ports[5432] }}
                  LABEL: py${{ matrix.python }}
                  PGSSLKEY: ${{ secrets.KEY }}
              - run: ./upload-everything
    """
    makefile = "RUN = coverage run -m\ntest:\n\t@$(RUN) pytest tests\n"
    cells = init({CI: "\ufeff" + textwrap.dedent(workflow).replace("\n", "\r\n"), "Makefile": makefile})
    assert rows(cells) == ["3.10 4.2.9 15", "3.12 4.2.9 15", "3.12 5.0.3 15"]
    assert cells[0].scenario.command == ("python", "-m", "pytest", "tests")
    assert cells[0].env == {"MODE": "strict", "PORT": "5433"}
    assert set(cells[0].settings.requirements) == {"mine[fast]", "pytest"}
    scenario = written(tmp_path)
    assert (scenario["apt"], scenario["services"]) == (["gettext"], {"postgresql": {"database": "app", "port": 5433}})
    said = ["(not for Linux)", "(allowed to fail)", "the service memcached", "someone/setup-fortran", "`npm run build`"]
    assert [text for text in [*said, "the variable PGSSLKEY"] if text not in caplog.text] == []


def test_tox_gets_the_servers_and_variables_of_the_job_that_calls_it(init, caplog, tmp_path):
    tox = "[tox]\nenvlist = py311, py311-mysql\n[testenv]\npassenv = DATABASE_*\ncommands = pytest"
    workflow = """
        on: pull_request
        jobs:
          lint:
            steps: [{run: tox -e lint}]
          test:
            container: python
            services: {db: {image: postgres}}
            steps:
              - run: python compile_messages.py && tox
                env: {DATABASE_URL: "postgres://db@db/db", PGTZ: not passed}
    """
    cells = init({"tox.ini": tox, CI: workflow})
    assert cells[0].env == {"DATABASE_URL": "postgres://db@localhost/db"}
    assert written(tmp_path)["services"] == {"postgresql": {}}
    assert "py311-mysql (a cell cannot have mysql)" in caplog.text
    assert "the workflow's `python compile_messages.py`" in caplog.text


def test_servers_of_docker_compose_and_a_run_on_another_database(init, caplog, tmp_path):
    compose = """
        services:
          db: {image: "postgres:${PG:-16}", environment: [POSTGRES_USER=app]}
          other: {image: mysql}
          unused: {image: redis}
    """
    steps = "[{run: docker compose up -d db other}, {run: DB=postgresql pytest}, {run: DB=mysql pytest}]"
    cells = init({CI: f"on: push\njobs: {{test: {{steps: {steps}}}}}", "compose.yaml": compose})
    assert {(cell.env["DB"], cell.axes["conda/postgresql"]) for cell in cells} == {("postgresql", "16")}
    assert written(tmp_path)["services"] == {"postgresql": {"user": "app"}}
    assert "test with mysql (a cell cannot have mysql)" in caplog.text


def test_called_workflows_and_own_actions_are_followed(init):
    caller = """
        on: push
        jobs:
          test:
            strategy: {matrix: {python: ["3.11", "3.12"]}}
            uses: ./.github/workflows/inner.yml
            with: {python: "${{ matrix.python }}"}
    """
    inner = """
        on: {workflow_call: {inputs: {python: {}, web: {default: 5.0.3}}}}
        jobs:
          run:
            steps:
              - uses: ./setup
                with: {wanted: "web==${{ inputs.web }}"}
              - run: uv run --no-sync -p ${{ inputs.python }} pytest
    """
    action = "runs: {using: composite, steps: [{run: 'pip install pytest ${{ inputs.wanted }}'}]}"
    cells = init({CI: caller, ".github/workflows/inner.yml": inner, "setup/action.yml": action})
    assert [cell.python for cell in cells[:2]] == ["3.11", "3.12"]
    assert (cells[0].scenario.command, cells[0].settings.requirements) == (("pytest",), ("pytest", "web==5.0.3"))


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ("{strategy: {matrix: {python: ['3.11']}}, steps: [{run: invoke check}]}", "no command that runs tests"),
        ("{steps: [{run: pytest $(cat list)}]}", "only a real run can tell its words"),
        ("{strategy: {matrix: '${{ fromJSON(needs.a.outputs.b) }}'}, steps: [{run: pytest}]}", "the matrix of test"),
        ("{services: {db: {image: redis, ports: 1}}}", "a field of the wrong type"),
        ("{steps: [", "it cannot be read"),
    ],
)
def test_what_cannot_be_followed_is_named(init, caplog, job, said):
    assert init({CI: f"on: push\njobs:\n  test: {job}"})
    assert said in caplog.text


def test_include_extends_the_original_jobs_and_otherwise_adds_one():
    include = [{"c": 1}, {"a": 1, "c": 2}, {"a": 3}, {"a": 3, "c": 4}]
    found = combinations({"a": [1, 2], "b": [{"x": 1, "y": 1}, 2], "exclude": [{"b": {"x": 1}}], "include": include})
    assert found == [{"a": 1, "b": 2, "c": 2}, {"a": 2, "b": 2, "c": 1}, {"a": 3}, {"a": 3, "c": 4}]


@pytest.mark.parametrize(
    ("condition", "truth"),
    [
        ("matrix.python == '3.10' && !matrix.absent", True),
        ("${{ matrix.python == 3.1 }}", True),  # GitHub compares these as numbers
        ("matrix.zero || startsWith(matrix.python, '4')", False),
        ("contains(fromJSON('[\"A\", \"b\"]'), 'a')", True),
        ("secrets.TOKEN != ''", None),
        ("secrets.TOKEN != '' && matrix['zero'] == 1", False),
        ("(((", None),
    ],
)
def test_conditions(condition, truth):
    assert holds(condition, {"matrix": {"python": "3.10", "zero": 0}}) is truth


def test_expressions_within_a_text():
    text = "${{ matrix.tox || format('py{0}', matrix.python) }}-${{ secrets.X }}"
    assert filled(text, {"matrix": {"python": "3.10"}}) == f"py3.10-{UNKNOWN}"


FILES = {
    ".coveragerc": "[run]\ncommand_line = -m unittest",
    "scripts/test": '#!/bin/sh\ncd "$(dirname "$0")/.."\n[ -d venv ] && P=venv/bin/\n${P}pytest "$@"',
    "Makefile": "ARGS ?= -q\nall: first\n\tA=$$B pytest $(ARGS)\nfirst:\n\t-false\n\tcd scripts && one\n",
    "justfile": 'dir := "tests"\ntest *more: first\n    pytest {{ dir }} {{ more }}\n\nfirst:\n    one\n',
    "pyproject.toml": "[tool.poe.tasks]\na = 'pytest -q'\nb = ['a']\n[tool.pdm.scripts]\nt = {cmd = 'pytest {args:x}'}",
}


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        ("X='a b'; one $X \"$X\" ${Y:-c} \\\n 2>&1 # no", ["one a b 'a b' c"]),
        ('if [ "$B" = 1 ]; then one; elif [[ $B == 2* ]]; then two; else three; fi; four', ["two", "four"]),
        ("if grep -q a b; then one; fi", ["? one"]),
        ("case $B in\n 1|2) one;;\n *) two;;\nesac\nthree", ["one", "three"]),
        ("for x in a b; do one $x; done", [f"? one '{UNKNOWN}'"]),
        ("f() {\n one\n}\ntwo || three\nfour || { five; }\nsix", ["two", "four", "six"]),
        ("cat > file <<EOF\npytest\nEOF\nsudo -E env A=1 one", ["? cat", "one"]),
        ("`which one` 'a>1' b>=1", ["/venv/bin/one 'a>1' b"]),
        ("scripts/test -x 'a b'", ["pytest -x 'a b'"]),
        ("uv run --locked make all ARGS=-v", ["one", "uv run --locked pytest -v"]),
        ("coverage run -p", ["coverage run -m unittest"]),
        ("just test -x", ["one", "pytest tests -x"]),
        ("poe b; pdm run t; make absent", ["pytest -q", "pdm run pytest x", "make absent"]),
    ],
)
def test_shell_scripts(tmp_path, script, calls):
    (tmp_path / "scripts").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    found = Shell(str(tmp_path), {"B": "2"}, {}).run(script)
    assert [("" if call.is_sure else "? ") + shlex.join(call.words) for call in found] == calls


def test_only_runners_count_as_tests():
    def runs_tests(line):
        return Call(words=line.split(), folder="/").runs_tests

    tests = ["uv run --with x pytest", "python -Wd manage.py test", "coverage run --source a runtests.py"]
    tests += ["python -Im unittest", "django-admin test", "python tests/runtests.py -m x"]
    others = ["rm -rf tests", "createdb test", "pip install pytest", "mypy tests", "pytest --version", "make test"]
    assert [line for line in [*tests, *others] if runs_tests(line)] == tests
