"""Rewritten assertions that a clean job made stand for pytest's own, and only where they are the same."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from _pytest.assertion import rewrite

from compatgrid.incell import assertions

TEXTS = {
    "plain": "def test_it(a=1):\n    assert [x for x in (a, 2)] == [1, 3], 'why'\nclass C:\n    f = lambda: 1\n",
    "warns": "def test_it():\n    assert (0, 'always true')\n",
    "broken": "def test_it(:\n",
}


def config(pass_hook=False):
    return SimpleNamespace(getini=lambda name: pass_hook)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The test files, and beside them the folder `stored` that a clean job has filled."""
    folder = tmp_path_factory.mktemp("assertions")
    for name in ("stored", "texts"):
        (folder / name).mkdir()
    for name, text in TEXTS.items():
        (folder / f"{name}.py").write_text(text)
        (folder / "texts" / f"{assertions.file_digest(folder / f'{name}.py')}.text").write_text(text)
    env = os.environ | {"COMPATGRID_DATA": str(folder / "stored")}
    subprocess.run([sys.executable, "-P", assertions.__file__], cwd=folder / "texts", env=env, check=True)
    return folder


@pytest.fixture
def rewrites(made, tmp_path, monkeypatch):
    """Watches this process's pytest as in a cell. Gives the list of the files that pytest then rewrites itself."""
    files = []
    real = rewrite.rewrite_asserts

    def counted(tree, source, path, config):
        files.append(Path(path).stem)
        real(tree, source, path, config)

    monkeypatch.setattr(rewrite, "rewrite_asserts", counted)
    monkeypatch.setattr(rewrite, "_rewrite_test", rewrite._rewrite_test)  # which undoes the watch afterwards
    assertions.watch(rewrite, str(made / "stored"), str(tmp_path))
    return files


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if hasattr(constant, "co_code"):
            yield from code_objects(constant)


def test_the_stored_code_is_what_pytest_would_make(made, request):
    voucher, own = rewrite._rewrite_test(made / "plain.py", config())
    rewrites = request.getfixturevalue("rewrites")
    assert rewrite._rewrite_test(made / "plain.py", config()) == (voucher, own)
    _, taken = rewrite._rewrite_test(made / "plain.py", config())
    assert {code.co_filename for code in code_objects(taken)} == {str(made / "plain.py")}
    assert rewrites == []


def test_each_cell_meets_a_warning_or_an_error_for_itself(made, rewrites):
    with pytest.warns(pytest.PytestAssertRewriteWarning):
        rewrite._rewrite_test(made / "warns.py", config())
    with pytest.raises(SyntaxError):
        rewrite._rewrite_test(made / "broken.py", config())


def test_pytest_does_its_own_work_with_the_pass_hook_or_a_patched_rewriter(made, rewrites, monkeypatch):
    rewrite._rewrite_test(made / "plain.py", config(pass_hook=True))
    monkeypatch.setattr(rewrite.AssertionRewriter, "visit_Assert", lambda self, node: [node])
    rewrite._rewrite_test(made / "plain.py", config())
    assert rewrites == ["plain", "plain"]


def test_an_edited_file_is_rewritten_and_noted(rewrites, tmp_path):
    edited = tmp_path / "plain.py"
    edited.write_text(TEXTS["plain"].replace("3", "2"))
    rewrite._rewrite_test(edited, config())
    assert rewrites == ["plain"]
    assert (tmp_path / f"rewritten-{assertions.file_digest(edited)}").exists()


def test_code_from_another_rewriter_is_not_taken(made, tmp_path):
    assert assertions.stored_code(str(made / "plain.py"), "another", str(made / "stored"), str(tmp_path)) is None
