"""Locks, in the shapes that their tools write."""

import json

import pytest

from compatgrid.base.errors import UsageError
from tests.support.texts import read

UV = """version = 1
requires-python = ">=3.9"
[[package]]
name = "lib"
version = "1.0"
source = { registry = "https://a.test/simple" }
resolution-markers = ["python_full_version < '3.10'"]
dependencies = [{ name = "old" }]
[[package]]
name = "lib"
version = "2.0"
source = { registry = "https://a.test/simple" }
resolution-markers = ["python_full_version >= '3.10'"]
dependencies = [{ name = "win", marker = "sys_platform == 'win32'" }]
[[package]]
name = "mine"
version = "0.1"
source = { editable = "." }
dependencies = [
    { name = "lib", version = "1.0", marker = "python_full_version < '3.10'" },
    { name = "lib", version = "2.0", marker = "python_full_version >= '3.10'" },
]
[package.optional-dependencies]
more = [{ name = "tool" }]
[[package]]
name = "old"
version = "3"
[[package]]
name = "tool"
version = "5"
source = { git = "https://a.test/tool?subdirectory=src&branch=main#abc" }
[[package]]
name = "win"
version = "4"
"""
ROWS = [
    ("lib", "1.0", "python_version == '3.9'"),
    ("lib", "2.0", "python_version >= '3.10'"),
    ("old", "3", "python_version < '3.10'"),
    ("win", "4", "sys_platform == 'win32'"),
]


def tables(header, key):
    return "".join(f'[[{header}]]\nname = "{n}"\nversion = "{v}"\n{key} = "{marker}"\n' for n, v, marker in ROWS)


LOCKS = {
    "uv": UV,
    "poetry": tables("package", "markers")
    + """[[package]]\nname = "tool"\nversion = "5"\ngroups = ["main"]\nmarkers = {main = "extra == 'more'"}
[package.source]\ntype = "git"\nurl = "https://a.test/tool"\nresolved_reference = "abc"\nsubdirectory = "src"
[metadata]\npython-versions = "^3.9"\n""",
    "pdm": tables("package", "marker")
    + '[[package]]\nname = "tool"\nversion = "5"\ngit = "https://a.test/tool"\nrevision = "abc"\nsubdirectory = "src"',
    "pylock": 'lock-version = "1.0"\n'
    + tables("packages", "marker")
    + """[[packages]]\nname = "mine"\ndirectory = {path = "."}\n[[packages]]\nname = "tool"\nmarker = "'more' in extras"
vcs = {type = "git", url = "https://a.test/tool", commit-id = "abc", subdirectory = "src"}""",
    "export": "-e .\n"
    + "".join(f"{n}=={v} ; {marker} \\\n    --hash=sha256:00\n    # via mine\n" for n, v, marker in ROWS)
    + "tool @ git+https://a.test/tool@abc#subdirectory=src\n-e ./gui ; sys_platform == 'win32'\n",
}


@pytest.mark.parametrize("tool", LOCKS)
def test_a_lock_is_read_for_one_python_on_this_platform(tool):
    assert read(LOCKS[tool], python="3.9").versions == {"lib": "1.0", "old": "3"}
    assert read(LOCKS[tool], python="3.12.1").versions == {"lib": "2.0"}
    assert read(LOCKS[tool], python="3.12").direct == {"tool": "git+https://a.test/tool@abc#subdirectory=src"}
    with pytest.raises(UsageError, match=r"lib is listed twice.*--python"):
        read(LOCKS[tool])


def test_pipenvs_lock_names_its_python():
    packages = {"lib": {"version": "==2.0"}, "old": {"version": "==3", "markers": "python_version < '3.10'"}}
    text = json.dumps({"_meta": {"requires": {"python_version": "3.11"}}, "default": packages, "develop": {}})
    freeze = read(text)
    assert (freeze.versions, freeze.python) == ({"lib": "2.0"}, "3.11")


def test_an_older_poetry_lock_has_only_each_forks_pythons():
    forks = (("1.0", ">=3.7,<3.11"), ("2.0", ">=3.11"))
    text = "".join(f'[[package]]\nname = "lib"\nversion = "{v}"\npython-versions = "{bound}"\n' for v, bound in forks)
    assert read(text, python="3.11").versions == {"lib": "2.0"}


@pytest.mark.parametrize(
    ("text", "python", "cause"),
    [
        (UV, "3.8", "is for Python >=3.9, not 3.8"),
        (UV[:-12], "3.9", "cannot be read as a lock"),
        (UV.rpartition("[[package]]")[0], "3.9", "it refers to win"),
        ("[[package]]\nname = 1", "3.9", "cannot be read as a lock"),
        ("a==1 ; python_full_version < '3.9.2'\na==2 ; python_full_version >= '3.9.2'", "3.9", "patch number"),
        ("a==1 ; extra == 'cpu'\na==2 ; extra == 'gpu'", "3.9.1", "extras that you use"),
    ],
)
def test_a_lock_that_is_damaged_or_ambiguous_is_refused(text, python, cause):
    with pytest.raises(UsageError, match=cause):
        read(text, python=python)


def test_a_report_that_quotes_a_part_of_a_lock_is_still_read():
    assert read('I have numpy 2.0.0, and my lock has:\n[[package]]\nname = "li').versions == {"numpy": "2.0.0"}


def test_bisect_chooses_by_the_cells_python(cli, index):
    for name, version in (("good", "1.0"), ("bad", "2.0")):
        index.add("lib", version)
        forks = (("0.1", "<"), (version, ">="))
        rows = (
            f'[[packages]]\nname = "lib"\nversion = "{v}"\nmarker = "python_version {s} \'3.10\'"\n' for v, s in forks
        )
        cli.write(f"{name}.toml", "".join(rows))
    cli.write("repro.py", "import lib; assert lib.__version__ == '1.0'")
    result = cli(
        "bisect", "repro.py", "--over", "freeze", "--good", "good.toml", "--bad", "bad.toml", "--axis", "python=3.11"
    )
    assert (result.code, "lib 2.0" in result.out) == (0, True), result
