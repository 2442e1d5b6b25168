"""The caller that `init --workflow` writes. tests/commands/ci runs it."""

import pytest
import yaml

from compatgrid.commands.init.workflow import WORKFLOW, called_workflow, requirement_for
from tests.support.actions import init_workflow

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}
ARCHIVE = {"archive_info": {"hashes": {"sha256": "ff"}}}


@pytest.mark.parametrize(
    ("origin", "wanted", "warning"),
    [
        ({"url": "https://x.test/c.git", **GIT}, "git+https://x.test/c.git@abc123", None),
        ({"url": "https://x.test/c", "subdirectory": "a", **GIT}, "git+https://x.test/c@abc123#subdirectory=a", None),
        ({"url": "https://me:hunter2@x.test/c.git", **GIT}, "git+https://x.test/c.git@abc123", "login"),
        ({"url": "ssh://git@x.test/c.git", **GIT}, "git+ssh://git@x.test/c.git@abc123", "key"),
        ({"url": "https://x.test/c.whl", **ARCHIVE}, "https://x.test/c.whl#sha256=ff", None),
        ({"url": "https://x.test/c.whl?token=hunter2", "archive_info": {}}, "https://x.test/c.whl", "login"),
        ({"url": "https://x.test/${{ a }}\n.zip"}, "https://x.test/%24%7B%7B%20a%20%7D%7D%0A.zip", None),
        ({"url": "file:///home/me/c", "dir_info": {}}, None, "PLACEHOLDER"),
        ({"url": "file:///home/me/c", **GIT}, None, "PLACEHOLDER"),
        ({"url": "http://127.0.0.1:8000/c.whl", **ARCHIVE}, None, "PLACEHOLDER"),
    ],
)
def test_it_installs_from_where_this_copy_came_from(origin, wanted, warning):
    requirement, said = requirement_for(origin, "1.2")
    assert requirement == (wanted and f"compatgrid @ {wanted}")
    assert warning in said if warning else said is None


def test_a_copy_from_an_index_is_pinned():
    assert requirement_for({}, "1.2")[0] == "compatgrid==1.2"


@pytest.mark.parametrize(
    ("origin", "repository"),
    [
        ({"url": "https://github.com/some/c.git", **GIT}, "some/c"),
        ({"url": "https://me:hunter2@github.com/some/c.d/", **GIT}, "some/c.d"),
        ({"url": "ssh://git@github.com/some/c", **GIT}, "some/c"),
        ({"url": "https://github.com.x.test/some/c", **GIT}, None),
        ({"url": "https://github.com/some/c/archive/main.zip", **ARCHIVE}, None),
        ({}, None),
    ],
)
def test_it_calls_the_workflow_of_the_commit_that_this_copy_came_from(origin, repository):
    assert called_workflow(origin) == (repository and f"{repository}/.github/workflows/grid.yml@abc123")


def test_the_caller_is_short_and_needs_no_edit(cli):
    cli.write("matrix.yaml", "")
    done = init_workflow(cli)
    text = (cli.folder / WORKFLOW).read_text()
    assert len(text.splitlines()) <= 17
    assert "PLACEHOLDER" not in text + done.err
    assert "replaces your Pages site" in done.err


def test_a_local_copy_gives_a_warning_and_marks_what_to_edit(cli):
    cli.write("matrix.yaml", "")
    done = init_workflow(cli, origin={"url": "file:///home/me/c", "dir_info": {}})
    text = (cli.folder / WORKFLOW).read_text()
    assert "PLACEHOLDER" in done.err
    assert text.count("PLACEHOLDER") == 2
    assert "/home/me" not in text
    assert yaml.safe_load(text)["jobs"]["grid"]["uses"].endswith("grid.yml@COMMIT")
