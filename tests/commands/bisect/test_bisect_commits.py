"""`bisect` between two refs of a real git repository."""

import subprocess
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.bisector import Bisector, SearchOptions
from compatgrid.commands.bisect.over_commits import bisect_commits
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.record import Failure, Record
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.resolve.commits import CommitGraph
from tests.support.index import source_tree
from tests.support.scripts import PYTHON


def git(folder, *arguments, check=True):
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.test", *arguments]
    return subprocess.run(command, check=check, capture_output=True, text=True).stdout


SUBJECT = "Use ``` <b>@all</b> [x](y) \x1b[31m"


@pytest.fixture(scope="module")
def real(new_project):
    """A search of four real commits. The second does not build, and the third brings the bug."""
    cli, _ = new_project()
    folder = cli.folder / "repository"
    folder.mkdir()
    git(folder, "init", "-qb", "main")
    bug = "raise ValueError('the bug')"
    hashes = []
    for message, code, build in (("Start", "", ""), ("Half done", "", "1 / 0"), (SUBJECT, bug, ""), ("More", bug, "")):
        for name, text in source_tree("lib", "1.0", code=code, build=build).items():
            cli.write(f"repository/python/{name}", text)
        git(folder, "add", ".")
        git(folder, "commit", "--allow-empty", "-qm", message)
        hashes.append(git(folder, "rev-parse", "HEAD").strip())
    git(folder, "tag", "-am", "v1", "v1", hashes[0])
    cli.write("repro.py", "import lib")
    value = f"git+{folder.as_uri()}@{{}}#subdirectory=python".format

    def bisect(*more, good="v1", **options):
        ends = "--good", value(good), "--bad", value("main"), "--any-failure", "--confirm", "0"
        return cli("bisect", "repro.py", "--axis", f"python={PYTHON}", "--over", "lib", *ends, *more, **options)

    trace = cli.folder / "trace"
    found = bisect("--json", env={"GIT_TRACE": trace}).json
    clones = [line for line in trace.read_text().splitlines() if "git clone" in line and folder.as_uri() in line]
    return SimpleNamespace(found=found, hashes=hashes, value=value, clones=clones, bisect=bisect)


def test_the_commit_is_named_with_its_subject(real):
    assert (real.found["commit"]["hash"], real.found["commit"]["subject"]) == (real.hashes[2], SUBJECT)


def test_the_boundary_is_written_as_axis_values(real):
    assert real.found["last_good"] == real.value(real.hashes[0])
    assert real.found["first_bad"] == real.value(real.hashes[2])


def test_a_commit_that_does_not_build_may_be_the_culprit(real):
    assert [commit["subject"] for commit in real.found["commit"]["or"]] == ["Half done"]
    assert real.found["untested_because"][real.hashes[1]].startswith("does not build")
    assert real.found["certain"] is False


def test_the_repository_is_cloned_once(real):
    assert len(real.clones) == 1


def test_a_subject_stays_text_in_markdown(real):
    (block,) = MarkdownIt().parse(real.bisect("--format", "markdown").out)
    assert block.content.startswith(
        f'Broken by lib commit {real.hashes[2][:10]} "Use ``` <b>@all</b> [x](y) ", or by an untested commit.'
    )


def test_an_unknown_ref_is_refused(real):
    refused = real.bisect(good="v2")
    assert refused.code == 2
    assert "--good: the repository has no branch or tag v2" in refused.err


def search(folder, history, good, bad):
    """Each commit is `name:parent,parent`. A capital name fails, and one that ends in ? does not build."""
    git(folder, "init", "-q")
    tree, hashes = git(folder, "write-tree").strip(), {}
    for name, _, parents in (entry.partition(":") for entry in history.split()):
        flags = (word for parent in filter(None, parents.split(",")) for word in ("-p", hashes[parent]))
        hashes[name] = git(folder, "commit-tree", tree, *flags, "-m", name).strip()
    names = {commit: name for name, commit in hashes.items()}

    def measure(cell, fresh):
        name = names[cell.axes["lib"].rpartition("@")[2]]
        phase = "build" if name.endswith("?") else "run" if name.isupper() else None
        error = phase and Failure(type=phase, message="it broke", phase=phase)
        return Record(id=cell.id, scenario="s", axes={}, status=Status.FAIL if error else Status.PASS, error=error)

    graph = CommitGraph(lambda *arguments, check=True: git(folder, *arguments, check=check))
    sources = SimpleNamespace(history=lambda url: graph, commit=lambda value: hashes[value.ref])
    trials = Bisector(
        SimpleNamespace(measure=measure, jobs=1, sources=sources, keep_to_one_kind=lambda cells: None), SearchOptions()
    )
    cell = Cell(id="", scenario=Scenario(name="s", root=folder), axes={}, settings=Settings())
    return trials.conclude("lib", bisect_commits(trials, cell, "lib", f"git+file:///r@{good}", f"git+file:///r@{bad}"))


@pytest.mark.parametrize(
    ("history", "ends", "answer"),
    [
        ("a b?:a c:b? D:c E:D", "a E", "D"),
        ("a b:a c:a D:c E:D M:b,E N:M", "a N", "D, merged by M"),
        ("a b:a c:a M:b,c N:M", "a N", "M, of both sides"),
        ("a b:a c:a d:a E:d M:b,c,E", "a M", "E, merged by M"),
        ("a b:a c:a D:a K:c,D M:b,K", "a M", "D, merged by M"),
        ("a b:a c:a d?:c M:b,d?", "a M", "M or d?"),
        ("a b?:a c?:a M:b?,c?", "a M", "M or b? or c?"),
        ("a b:a C M:b,C", "a M", "M"),
        ("a B:a c:a M:B,c", "c M", "B, merged by M"),
        ("A B:A c:B d:c", "d A", "c, a fix"),
        ("A B:A C:A d:C e:d m:B,e", "m A", "d, a fix, merged by m"),
        ("a b:a c:a D:c E:D", "b E", "D"),
        ("A B:A c:B d:c E:A", "d E", "c, a fix"),
    ],
)
def test_merges_fixes_and_ends_on_two_branches(tmp_path, history, ends, answer):
    finding = search(tmp_path, history, *ends.split())
    found = finding.commits
    said = " or ".join(commit.subject for commit in (found.culprit, *found.between)) + ", a fix" * found.is_fix
    said += f", merged by {found.merged_by.subject}" if found.merged_by else ", of both sides" * found.needs_both_sides
    assert (said, finding.is_certain) == (answer, " or " not in answer)


def test_ends_that_allow_no_search(tmp_path):
    assert search(tmp_path, "a B:a", "B", "a").outcome == "reversed"
    with pytest.raises(UsageError, match="share no history"):
        search(tmp_path, "a B", "a", "B")
    with pytest.raises(UsageError, match="are both the commit"):
        search(tmp_path, "a", "a", "a")
