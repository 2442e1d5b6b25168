"""What `init` makes of a noxfile and of hatch's environments. Both tools are real, and the releases are made up."""

import logging

import pytest

from compatgrid.base.errors import UsageError
from tests.commands.init.projects import rows


def test_sessions_are_recorded_and_nothing_in_them_is_run(init, caplog, tmp_path, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("MODE", "the host's")
    mark = tmp_path / "mark"
    noxfile = f"""
        import os, pathlib, shutil, subprocess
        import nox

        PROJECT = nox.project.load_toml("pyproject.toml")
        nox.options.sessions = ["everything", "lint", "starts", "writes"]

        @nox.session
        def everything(session):
            session.notify("tests")

        @nox.session(python=["3.11", "3.12", "pypy3"], venv_backend="conda")
        @nox.parametrize("web", ["4.2.9", "5.0.3"])
        def tests(session, web):
            if (session.python, web) == ("3.12", "4.2.9"):
                session.skip()
            shutil.rmtree("data", ignore_errors=True)
            pathlib.Path("made.cfg").write_text("")
            session.run("touch", "{mark}", external=True)
            session.install("-e", ".[fast]", f"web=={{web}}", *nox.project.dependency_groups(PROJECT, "test"))
            session.run("python", "-V", silent=True)
            session.env["MODE"] = os.environ.get("MODE", "plain")
            with session.chdir("tests"):
                session.run("pytest", "-q", *(session.posargs or ["test_a.py"]), env={{"HERE": os.getcwd()}})

        @nox.session
        def lint(session):
            pathlib.Path("{mark}").touch()

        @nox.session
        def starts(session):
            subprocess.run(["touch", "{mark}"])

        @nox.session
        def writes(session):
            pathlib.Path("{mark}").write_text("")

        @nox.session
        def slow(session):
            session.run("pytest", "--slow")
    """
    cells = init({"noxfile.py": noxfile, "data/kept.txt": ""})
    assert not mark.exists()
    assert rows(cells) == ["3.11 4.2.9", "3.11 5.0.3", "3.12 5.0.3"]
    assert cells[0].scenario.command == ("sh", "-c", "cd tests && pytest -q {args:test_a.py}")
    assert cells[0].env == {"MODE": "plain", "HERE": "$COMPATGRID_WORK/tests"}
    assert set(cells[0].settings.requirements) == {"mine[fast]", "pytest"}

    assert caplog.messages[0].startswith("Running noxfile.py")
    comments = " ".join((tmp_path / "my côde/matrix.yaml").read_text().replace("#", "").split())
    said = ["(it skips itself)", "(not CPython)", "starts (it starts a program", "writes (it changes files outside"]
    said += ["the output of `python -V`"]
    said += ["slow (neither nox nor a workflow", "`touch ", "the file made.cfg that tests writes"]
    assert [text for text in said if text not in caplog.text or text not in comments] == []


def test_a_marker_may_follow_an_address_with_no_space(init):
    noxfile = """
        import nox

        @nox.session(python="3.11")
        def tests(session):
            session.install(".", "pytest", "aid @ git+https://example.test/team/aid@main; os_name == 'posix'")
            session.install("https://example.test/team/kit/archive/refs/heads/main.zip; os_name == 'posix'")
            session.run("pytest")
    """
    (cell, *_) = init({"noxfile.py": noxfile})
    assert cell.settings.requirements == (
        "pytest",
        'aid @ git+https://example.test/team/aid@main ; os_name == "posix"',
        'kit @ git+https://example.test/team/kit@main ; os_name == "posix"',
    )


def test_the_workflow_chooses_among_sessions_and_gives_their_pythons(init):
    noxfile = """
        import nox

        @nox.session
        def unit(session):
            session.run_install("uv", "sync", "--group=test", f"--python={session.virtualenv.location}")
            session.run("pytest", "tests")

        @nox.session
        def system(session):
            session.run("pytest", "system")
    """
    workflow = """
        on: push
        jobs:
          test:
            strategy: {matrix: {python: ["3.12", "3.13"]}}
            steps: [{run: "uvx nox -s unit"}]
    """
    tox = "[tox]\nenvlist = py310\n[testenv]\ncommands = pytest old"
    cells = init({"noxfile.py": noxfile, "tox.ini": tox, ".github/workflows/ci.yml": workflow})
    assert rows(cells) == ["3.12", "3.13", "3.12 4.2.0", "3.12 latest"]
    assert {(cell.scenario.command, cell.settings.requirements) for cell in cells} == {
        (("pytest", "tests"), ("pytest",))
    }


def test_the_plugins_that_a_noxfile_imports_are_fetched(init):
    noxfile = """
        # /// script
        # dependencies = ["nox", "nox-uv", "nox-poetry"]
        # ///
        import nox_poetry, nox_uv

        @nox_uv.session(python="3.11", uv_groups=["test"], uv_extras=["fast"])
        def with_uv(session):
            session.run("pytest")

        @nox_poetry.session(python="3.12")
        def with_poetry(session):
            session.install(".", "pytest", "aid")
            session.run("pytest")
    """
    needs = {cell.python: set(cell.settings.requirements) for cell in init({"noxfile.py": noxfile})}
    assert needs == {"3.11": {"mine[fast]", "pytest"}, "3.12": {"pytest", "aid"}}


@pytest.mark.parametrize(
    ("noxfile", "said"),
    [("import no_such_module", "it imports no_such_module; list that package"), ("1 / 0", "ZeroDivisionError")],
)
def test_a_noxfile_that_does_not_load_is_named(init, caplog, noxfile, said):
    cells = init({"noxfile.py": noxfile})
    assert (cells[0].scenario.command[:3], said in caplog.text) == (("python", "-m", "pytest"), True)


def test_hatchs_matrices_overrides_and_scripts(init, caplog):
    hatch = """
        [env]
        requires = ["hatch-no-such-plugin"]

        [envs.hatch-test]
        default-args = ["tests/unit"]
        extra-args = ["-q"]
        extra-dependencies = ["aid"]
        matrix = [{python = ["3.13"]}]

        [envs.old]
        type = "pip-compile"
        features = ["fast"]
        dependencies = ["pytest~=9.0", "web=={matrix:web}"]
        matrix = [{python = ["3.11", "3.12"], web = ["4.2.9"]}, {python = ["3.12"], web = ["5.0.3"]}]
        overrides.matrix.web.env-vars = [{key = "NEW", value = "1", if = ["5.0.3"]}]
        scripts.inner = "DATA='{root}/data' coverage run -m pytest {args:tests}"
        scripts.test = ["inner", "- coverage combine"]

        [envs.docs]
        scripts.test = "pytest docs"
    """
    usual, *old = init({"hatch.toml": hatch})
    assert (usual.python, usual.scenario.command) == (
        "3.13",
        ("pytest", "-q", "-p", "no:randomly", "{args:tests/unit}"),
    )
    assert {"aid", "pytest-mock"} <= set(usual.settings.requirements)
    assert rows(old) == ["3.11 4.2.9", "3.12 4.2.9", "3.12 5.0.3 1"]
    assert old[0].scenario.command == ("python", "-m", "pytest", "{args:tests}")
    assert (old[0].env, set(old[0].settings.requirements)) == (
        {"DATA": "$COMPATGRID_WORK/data"},
        {"mine[fast]", "pytest~=9.0"},
    )
    assert "the plugin pip-compile" in caplog.text
    assert "docs (not tests)" in caplog.text


def test_the_source_can_be_chosen(init, cli, caplog):
    files = {"noxfile.py": "raise SystemExit('it was run')"}
    assert init(files, tools=[])
    assert "it was run" not in caplog.text
    with pytest.raises(UsageError, match="leave out --from"):
        init(files, tools=["hatch"])
    refused = cli("init", "--from", "tox", "--no-tox")
    assert (refused.code, "contradict" in refused.err) == (2, True)
