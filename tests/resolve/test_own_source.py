"""A build of the user's folder sees what `pip install .` would, and a workspace's members come from the checkout."""

import os

import pytest

from tests.pipeline.test_own_code import git
from tests.support.index import source_tree
from tests.support.scripts import run_matrix, run_script


def write_member(cli, folder, name, uv="", **facts):
    files = source_tree(name, "1.0", **facts)
    files["pyproject.toml"] += f'[project]\nname = "{name}"\n{uv}'
    for file, text in files.items():
        cli.write(f"{folder}/{file}", text)


def commit(folder):
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "all"]):
        git(folder, *step)


def built(cli, value):
    """What the build has put into `mine.SEEN`."""
    cell = run_script(cli, "import mine; print(mine.SEEN)", "--axis", f"mine={value}").cell
    assert cell["status"] == "pass", cell
    return cell["log"].strip(), cell["cached"]


def seeing(expression):
    return f"import os, subprocess; CODE += 'SEEN = %r' % ({expression})"


def test_an_ignored_file_reaches_the_build_and_its_edit_counts(cli):
    write_member(cli, ".", "mine", build=seeing("open('fr.mo').read()"))
    cli.write(".gitignore", "*.mo\n*.log\n")
    cli.write("fr.mo", "bonjour")
    commit(cli.folder)
    assert built(cli, ".") == ("bonjour", False)
    cli.write("other.log", "which the wheel does not hold")
    assert built(cli, ".") == ("bonjour", True)
    cli.write("fr.mo", "salut")
    assert built(cli, ".") == ("salut", False)


def test_a_build_can_tell_that_a_generated_file_is_outdated(cli):
    write_member(cli, "mine", "mine", build=seeing("os.path.getmtime('a.pyx') > os.path.getmtime('a.c')"))
    os.utime(cli.write("mine/a.c", ""), (1e9, 1e9))
    cli.write("mine/a.pyx", "")
    assert built(cli, "./mine")[0] == "True"


@pytest.mark.parametrize("in_git", [False, True])
def test_a_package_can_link_to_a_file_around_it(cli, in_git):
    write_member(cli, "packages/mine", "mine", build=seeing("open('README').read()"))
    cli.write("README", "shared")
    (cli.folder / "packages/mine/README").symlink_to("../../README")
    if in_git:
        commit(cli.folder)
    assert built(cli, "./packages/mine")[0] == "shared"


def test_git_sees_no_edit_in_the_files_that_a_build_does_not_get(cli):
    write_member(cli, ".", "mine", build=seeing("subprocess.getoutput('git describe --tags --dirty')"))
    cli.write("matrix.yaml", "version: 1\nscenarios: {s: {command: [a]}}")
    commit(cli.folder)
    git(cli.folder, "tag", "v1")
    assert built(cli, ".")[0] == "v1"


@pytest.fixture
def workspace(cli, index):
    """`app` needs `core`, and through the index's `plugin` also `base`. The index has other releases of both."""
    index.add("core", "1.0", code="WHERE = 'index'")
    index.add("base", "1.0", code="WHERE = 'index'")
    index.add("plugin", "1.0", requires=["base"])
    sources = "".join(f"{name} = {{workspace = true}}\n" for name in ("core", "base", "unused"))
    cli.write("repo/pyproject.toml", f'[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\n{sources}')
    write_member(cli, "repo/packages/app", "app", requires=["core", "plugin"])
    write_member(cli, "repo/packages/unused", "unused", build="raise ValueError")
    for name in ("core", "base"):
        write_member(cli, f"repo/packages/{name}", name, code="WHERE = 'checkout'")
    commit(cli.folder / "repo")

    def places(*axes):
        cell = run_script(cli, "import core, base; print(core.WHERE, base.WHERE)", *axes).cell
        return cell["log"].strip() or cell["reason"]

    return places


def test_the_members_that_are_needed_come_from_the_checkout(workspace):
    assert workspace("--axis", "app=./repo/packages/app") == "checkout checkout"


def test_those_of_a_commit_come_from_that_commit(workspace, cli):
    value = f"git+{(cli.folder / 'repo').as_uri()}@main#subdirectory=packages/app"
    assert workspace("--axis", f"app={value}") == "checkout checkout"


def test_an_axis_still_chooses_a_members_release(workspace):
    assert workspace("--axis", "app=./repo/packages/app", "--axis", "core=1.0") == "index checkout"


def test_a_member_that_is_missing_is_not_taken_from_the_index(workspace, cli):
    (cli.folder / "repo/packages/core/pyproject.toml").unlink()
    assert "has no member of that name" in workspace("--axis", "app=./repo/packages/app")


@pytest.mark.parametrize(
    ("edited", "what"), [("core/build.py", "code"), ("app/VERSION.txt", "code"), ("app/app/made.py", "generated code")]
)
def test_an_edit_of_anything_that_is_built_makes_the_cell_stale(workspace, cli, edited, what):
    cli.write("repo/packages/app/setup.cfg", "version = file: VERSION.txt")
    cli.write("repo/packages/app/.gitignore", "made.py")
    for name in ("VERSION.txt", "app/__init__.py", "app/made.py"):
        cli.write(f"repo/packages/app/{name}", "")
    run_matrix(cli, {"s": {"matrix": {"app": ["./repo/packages/app"]}}})
    cli.write(f"repo/packages/{edited}", "# edited")
    assert cli("report", "--json").cell["edited"] == [what]
