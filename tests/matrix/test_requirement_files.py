"""`-r`, `groups` and `pins_from`."""

import pytest

from tests.matrix.files import one
from tests.support.index import source_tree

GROUPS = "[dependency-groups]\nBase = ['a==1']\ntest = ['b', {include-group = 'base'}]\n"


def write(files, texts):
    for name, text in texts.items():
        (files.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (files.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("text", "required"),
    [
        ("# why\n\na==1  # so\nb; os_name == 'posix'", ["a==1", 'b; os_name == "posix"']),
        ("a==1 \\\n  --hash=sha256:00 \\\n  --hash sha256:11\n  # via b\nb\\\n>=2\\", ["a==1", "b>=2"]),
        ("# not joined \\\na", ["a"]),
        ("\ufeffa==1 \\\r\n --hash=sha256:00\r\nb\r\n", ["a==1", "b"]),
        ("a\r\nb".encode("utf-16"), ["a", "b"]),
        ("-rinner.txt\n--requirement=inner.txt\n-r 'inner.txt'", ["inner"]),
        ("--require-hashes\n--prefer-binary\na --hash=sha256:00", ["a"]),
        ("-e .[x]\nlib ; os_name == 'posix'\n", ["mine[x] @ .", 'lib; os_name == "posix"']),
        ("file:.#egg=other", ["other @ ."]),
        ("lib/ ; os_name == 'posix'", ['old @ ./lib/ ; os_name == "posix"']),
        ("-e git+https://example.test/a.git@v1#egg=a", ["a @ git+https://example.test/a.git@v1"]),
        ("https://example.test/a_b-1-py3-none-any.whl", ["a_b @ https://example.test/a_b-1-py3-none-any.whl"]),
        ("git+https://example.test/team/a-b", ["a-b @ git+https://example.test/team/a-b"]),
        ("git+ssh://git@example.test/team/a.git@fix/b", ["a @ git+ssh://git@example.test/team/a.git@fix/b"]),
        ("https://example.test/me/a/archive/v-1.zip", ["a @ https://example.test/me/a/archive/v-1.zip"]),
        ("a==${WANTED}", ["a==7"]),
    ],
)
def test_a_file_is_read_as_pip_reads_it(files, monkeypatch, text, required):
    monkeypatch.setenv("WANTED", "7")
    write(files, {"in/r.txt": text, "in/inner.txt": "inner", "pyproject.toml": "project.name = 'mine'"})
    write(files, {"lib/setup.cfg": "[metadata]\nname = old"})
    (cell,) = files.cells(one("with: [-r in/r.txt]"))
    assert list(cell.settings.requirements) == required


@pytest.mark.parametrize(
    ("setting", "text", "message"),
    [
        ("with: [-r gone.txt]", "", "there is no file gone.txt"),
        ("with: [-r, r.txt]", "", "write '-r requirements.txt' as one value"),
        ("with: [in/r.txt]", "", "write '-r requirements.txt' as one value"),
        ("with: [-r r.txt]", "a\n-r gone.txt", "r.txt, line 2: there is no file gone.txt"),
        ("with: [-r r.txt]", "-r ./r.txt", "r.txt includes itself"),
        ("with: [-r r.txt]", "a\n\nb = 1", "r.txt, line 3: 'b = 1' is not a requirement"),
        ("with: [-r r.txt]", "-i https://me:secret@example.test", "a file cannot set -i"),
        ("with: [-r r.txt]", "a==1 --hash=00", "'00' is not a hash"),
        ("with: [-r r.txt]", "a==1\n--require-hashes", "no hash for a==1"),
        ("with: [-r r.txt]", "--what", "--what is not an option"),
        ("with: [-r r.txt]", "https://me:secret@example.test/main.zip", "write NAME @ https://example.test/main.zip"),
        ("with: [-r r.txt]", "-e ./gone", "there is no file or folder ./gone"),
        ("with: [-r r.txt]", "-r https://example.test/r.txt", "is an address"),
        ("groups: [tets]", "", "pyproject.toml has no dependency group 'tets'"),
        ("groups: ['r.txt:x']", "dependency-groups.x = [{include-group = 'x'}]", "x includes itself"),
        ("groups: ['r.txt:x']", "dependency-groups.x = [{include-group = 'y'}]", "'y' not found"),
        ("groups: ['r.txt:x']", "[", "r.txt is not TOML"),
        ("pins_from: uv.lock", "", "there is no file uv.lock"),
    ],
)
def test_what_cannot_be_read_is_named(files, setting, text, message):
    write(files, {"r.txt": text, "pyproject.toml": GROUPS})
    problem, *_ = files.problems(one(setting))
    assert (problem.startswith("5:"), message in problem, "secret" in problem) == (True, True, False), problem


def test_a_file_that_is_named_as_a_package_gets_a_warning(files, caplog):
    write(files, {"forgot.txt": "a"})
    files.cells(one("with: [forgot.txt, zope.in]"))
    assert ("write '-r forgot.txt'" in caplog.text, "zope" in caplog.text) == (True, False)


def test_an_axis_wins_over_files_and_groups_and_not_over_with_itself(files):
    write(files, {"r.txt": "c[x]==1\nd==1\ne==1\n-c c.txt", "c.txt": "a<2\nf<2", "pyproject.toml": GROUPS})
    (cell,) = files.cells(one("with: [g==1, -r r.txt]\ngroups: test\nmatrix: {a: 2, C: 2, d: none, g: 2}"))
    assert (cell.settings.requirements, cell.settings.constraints) == (("g==1", "c[x]", "e==1", "b", "a"), ("f<2",))


@pytest.mark.parametrize(
    ("own", "required"),
    [("", ("c", "b", "a==1")), ("with: [d]", ("d", "b", "a==1")), ("groups: []", ("c",))],
)
def test_a_writer_inherits_with_and_groups_one_by_one(files, own, required):
    write(files, {"r.txt": "c", "pyproject.toml": GROUPS})
    (cell,) = files.cells(one(f"with: -r r.txt\ngroups: test\nmatrix: {{a: 2}}\nwriter: {{command: x, {own}}}"))
    assert cell.writer.settings.requirements == required


def test_editing_a_file_moves_no_id_and_a_package_may_be_named_groups(files):
    text = one("matrix: {Groups: 1}\nblocks: [{with: -r r.txt, matrix: {Groups: 1}}]")
    write(files, {"r.txt": "a"})
    before = files.ids(text)
    write(files, {"r.txt": "b"})
    assert (files.ids(text), len(before)) == (before, 2)


def test_an_edit_makes_a_result_stale_and_runs_it_again(cli, index):
    for version in ("1.0", "2.0"):
        index.add("a", version)
    index.add("b", "1.0")
    cli.write("pyproject.toml", "dependency-groups.test = ['b']")
    cli.write("r.txt", "a\n-c c.txt")
    cli.write("c.txt", "a<2")
    cli.write("s.py", "import a, b")
    cli.write("matrix.yaml", "version: 1\nscenarios: {s: {script: s.py, with: -r r.txt, groups: test}}")
    assert cli("run", "--json").cell["installed"] == {"a": "1.0", "b": "1.0"}
    cli.write("c.txt", "")
    assert cli("report", "--json").cell["stale"]
    cell = cli("run", "--json").cell
    assert (cell["installed"]["a"], cell["cached"], cell["status"]) == ("2.0", False, "pass")
    cli.write("r.txt", "a==2.0")
    cell = cli("run", "s.py", "--with", "-r r.txt", "--group", "test", "--axis", "a=1.0", "--json").cell
    assert cell["installed"] == {"a": "1.0", "b": "1.0"}


def test_tools_keep_their_locked_versions_where_they_can_and_dependencies_do_not(cli, index):
    for version in ("1.0", "2.0", "3.0"):
        index.add("needed", version)
        index.add("below", version)
        index.add("forked", version, python=">=3.99" if version == "2.0" else None)
        index.add("tool", version, requires=["below"])
        index.add("recent", version, python=None if version == "1.0" else ">=3.99")
    files = source_tree("mine", "1.0", requires=["needed", "tool; extra == 'test'"])
    for name, text in files.items():
        cli.write(name, text)
    locked = [("needed", "1.0"), ("tool", "2.0"), ("below", "1.0"), ("forked", "1.0"), ("forked", "2.0")]
    cli.write("uv.lock", "".join(f"[[package]]\nname = '{name}'\nversion = '{v}'\n" for name, v in locked))
    cli.write("r.txt", "recent==2.0\nneeded==1.0")
    settings = "with: ['mine[test]', forked, -r r.txt], pins_from: [uv.lock, r.txt], matrix: {mine: .}"
    cli.write("matrix.yaml", f"version: 1\nscenarios: {{s: {{command: 'true', {settings}}}}}")
    cell = cli("run", "--json").cell
    held = {"tool": "2.0", "below": "1.0", "forked": "1.0"}
    assert cell["installed"] == {"mine": "1.0", "needed": "3.0", "recent": "1.0", **held}
    assert cell["notes"] == ["recent is pinned at 2.0, which does not fit this cell, so it has 1.0."]
