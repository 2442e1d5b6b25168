"""`compatgrid downstream`, with real pytest, on dependents whose fate is known."""

import json
import subprocess

import pytest

from tests.support.index import source_tree
from tests.support.scripts import PYTHON

OLD = "def answer(): return 42\ndef legacy(): return 1\ndef aging(): return 1"
NEW = "import warnings\ndef answer(): return 42\ndef aging(): warnings.warn('use <b>new</b>', DeprecationWarning)"
FINE = "import lib\ndef test_fine(): assert lib.answer() == 42\n"
LEGACY = "import lib\ndef test_legacy(): lib.legacy()\n"


def publish(index, name, tests=None, requires=("lib",), code="", **more):
    index.add(name, "1.0", requires=requires, code=code)
    files = {f"tests/{path}": text for path, text in (tests or {}).items()} | more
    index.add(name, "1.0", sdist=True, requires=requires, files=files | {"PKG-INFO": f"Name: {name}\nVersion: 1.0\n"})


@pytest.fixture
def downstream(cli, index):
    cli.add_public_index()
    index.add("lib", "1.0", code=OLD, requires=["brought"], extras=["fast"])
    for name in ("helper", "bystander", "brought"):
        index.add(name, "1.0")
    for name, text in source_tree("lib", "2.0", code=NEW, requires=["helper>=2"]).items():
        cli.write(name, text)
    cli.write("PKG-INFO", "Name: lib\nVersion: 2.0\n")
    index.add("helper", "2.0", released="2026-01-01")
    index.add("bystander", "2.0", requires=["lib>=2"])

    def run(*names, more=()):
        flags = [word for name in names for word in ("--dependent", name)]
        return cli("downstream", *flags, "--axis", f"python={PYTHON}", "--confirm=1", "--json", *more)

    return run


def by_name(result):
    return {dependent["name"]: dependent for dependent in result.json["dependents"]}


def test_each_dependent_gets_its_own_outcome(cli, index, downstream, tmp_path):
    coin = f"""
def test_coin():
    import os
    if lib.__version__ == "2.0" and not os.path.exists(tossed := {str(tmp_path / "tossed")!r}):
        os.mkdir(tossed)
        raise ValueError("only the first time")
"""
    strict = {"pytest.ini": "[pytest]\nfilterwarnings = error\naddopts = -x\n"}
    publish(
        index, "hurt", {"test_a.py": FINE + LEGACY + "def test_red(): 1 / 0", "test_b.py": "from lib import legacy"}
    )
    publish(index, "capped", {"test_a.py": FINE + LEGACY}, requires=["lib<2"], **{"test-requirements.txt": "helper>9"})
    publish(index, "moody", {"test_a.py": FINE + coin}, requires=["lib", "bystander"])
    publish(index, "strict", {"test_a.py": "import lib\ndef test_aging(): lib.aging()\n" + FINE}, **strict)
    publish(index, "dated", {"test_a.py": "import warnings; warnings.warn('old')\n" + FINE + LEGACY}, **strict)
    publish(index, "early", {"test_a.py": FINE, "conftest.py": "import lib; lib.legacy"})
    publish(index, "hopeless", {"test_a.py": "def test_red(): 1 / 0"})
    publish(index, "untested", code="import brought")
    names = ("hurt", "capped", "moody", "strict", "dated", "early", "hopeless", "untested", "mistyped")
    result = downstream(*names, more=["-o", "comment.md", "-o", "page.html"])
    found = by_name(result)
    assert {name: (one["outcome"], one["newly_failing"]) for name, one in found.items()} == {
        "hurt": ("broken", ["tests.test_a::test_legacy", "tests.test_b"]),
        "capped": ("broken", ["tests.test_a::test_legacy"]),
        "moody": ("unaffected", []),
        "strict": ("broken", ["tests.test_a::test_aging"]),
        "dated": ("broken", ["tests.test_a::test_legacy"]),
        "early": ("broken", []),
        "hopeless": ("inconclusive", []),
        "untested": ("broken", []),  # it leaned on a package that the candidate no longer brings
        "mistyped": ("error", []),
    }
    report = cli("report", "--format", "markdown").out.partition("## Dependents")[2]
    assert "|hurt 1.0|❌ broken|2 newly failing" in report and "lib 2.0 (source) against 1.0 (latest)" in report
    assert result.code == 1 and "other people's tests" in result.err
    assert [name for name in names if found[name]["forced"]] == ["capped"]
    assert "ran without helper>9" in found["capped"]["notes"][0]
    assert [name for name in names if found[name]["warnings_only"]] == ["strict"]
    assert (found["untested"]["tested"], found["moody"]["flaky"]) == ("import", ["tests.test_a::test_coin"])
    # A newer bystander would now install, and is held.
    assert [tuple(change.values()) for change in found["moody"]["changed"]] == [
        ("brought", "1.0", None),
        ("helper", None, "2.0"),
    ]
    first, *_, last = result.json["causes"]
    assert (first["type"], sorted(first["tests"])) == ("AttributeError", ["capped", "dated", "early", "hurt"])
    assert (last["type"], last["warning"]) == ("DeprecationWarning", True)
    comment, page = ((cli.folder / name).read_text() for name in ("comment.md", "page.html"))
    assert "broken (warnings only)" in comment and "`DeprecationWarning: use <b>new</b>`" in comment
    assert "use &lt;b&gt;new" in page and "inconclusive" in page
    assert "def test_legacy" in cli("shell", found["hurt"]["candidate"], stdin="cat tests/test_a.py").out


def test_the_matrix_file_a_git_tag_a_hang_and_a_reused_baseline(cli, index, downstream, tmp_path):
    publish(index, "tagged", requires=["lib", "helper"])
    publish(index, "stuck", code="import lib, time; time.sleep(60 * (lib.__version__ == '2.0'))")
    index.add("helper", "2.1", requires=["lib>=2"])  # only the candidate can have it, and needs it
    repository = tmp_path / "tagged"
    (repository / "tests").mkdir(parents=True)
    (repository / "tests/test_it.py").write_text(FINE)  # with no metadata beside it
    script = "git init -q && git add . && git -c user.name=t -c user.email=t@example.test commit -qm 1 && git tag v1.0"
    subprocess.run(script, shell=True, cwd=repository, check=True)
    dependents = {
        "tagged": {"tests": f"git+file://{repository}@v{{version}}"},
        "stuck": {"timeout": 4},
    }
    section = {"constraints": ["helper<2"], "dependents": dependents}
    cli.write("matrix.yaml", json.dumps({"version": 1, "downstream": section}))
    assert "requirements conflict with" in by_name(downstream("tagged"))["tagged"]["reason"]

    cli.write(
        "matrix.yaml", json.dumps({"version": 1, "downstream": {"as_of": "2025-06-01", "dependents": dependents}})
    )
    found = by_name(downstream())
    assert (found["tagged"]["outcome"], found["tagged"]["candidate_tests"]["passed"]) == ("unaffected", 1)
    assert {"package": "helper", "old": "1.0", "new": "2.1"} in found["tagged"]["changed"]
    assert (found["stuck"]["outcome"], found["stuck"]["reason"][:7]) == ("broken", "Timeout")

    cli.write("build.py", (cli.folder / "build.py").read_text().replace("2.0", "2.1"))
    again = downstream("tagged")
    cached = [
        cli("show", by_name(again)["tagged"][side], "--json").json["cached"] for side in ("baseline", "candidate")
    ]
    assert (again.code, cached) == (0, [True, False])
    assert "only `downstream`" in cli("run").err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "name the package"),
        (["lib", "--dependent", "app"], "--candidate"),
        (["lib", "--candidate", "2"], "--dependent NAME"),
        (["lib", "--candidate", "1..2", "--dependent", "app"], "write one release"),
        (["lib", "--candidate", "2", "--dependent", "app>=1"], "NAME==VERSION"),
        (["lib", "--candidate", "2", "--dependent", "lib"], "named twice"),
    ],
)
def test_mistakes_are_named(cli, arguments, said):
    result = cli("downstream", *arguments)
    assert (result.code, said in result.err) == (2, True), result.err
