"""`compatgrid downstream`, with real pytest, on dependents whose fate is known."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from tests.support.index import source_tree
from tests.support.scripts import PYTHON
from tests.support.shared_project import shared_project

pytestmark = pytest.mark.xdist_group("downstream")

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
    return in_checkout_of_lib(cli, index)


def in_checkout_of_lib(cli, index):
    """Publishes lib 1.0, writes 2.0 as the project, and returns a function that runs the command."""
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


def publish_every_kind_of_dependent(index, tmp_path):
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


OUTCOMES = {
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


@pytest.fixture(scope="module")
def tried(tmp_path_factory, shared_cache):
    """One run on every kind of dependent."""
    with shared_project(tmp_path_factory, shared_cache) as (cli, index):
        downstream = in_checkout_of_lib(cli, index)
        publish_every_kind_of_dependent(index, tmp_path_factory.mktemp("coin"))
        result = downstream(*OUTCOMES, more=["-o", "comment.md", "-o", "page.html"])
        yield SimpleNamespace(cli=cli, result=result, found=by_name(result))


@pytest.mark.parametrize("name", OUTCOMES)
def test_each_dependent_gets_its_own_outcome(tried, name):
    assert (tried.found[name]["outcome"], tried.found[name]["newly_failing"]) == OUTCOMES[name]


def test_a_broken_dependent_gives_exit_code_1(tried):
    assert tried.result.code == 1


def test_the_local_back_end_comes_with_a_warning(tried):
    assert "other people's tests" in tried.result.err


def test_only_a_dependent_whose_bound_forbids_the_candidate_is_forced(tried):
    assert [name for name in OUTCOMES if tried.found[name]["forced"]] == ["capped"]


def test_a_test_requirement_that_cannot_be_installed_is_named(tried):
    assert "ran without helper>9" in tried.found["capped"]["notes"][0]


def test_a_new_warning_is_told_apart_from_an_error(tried):
    assert [name for name in OUTCOMES if tried.found[name]["warnings_only"]] == ["strict"]


def test_a_dependent_without_tests_is_imported(tried):
    assert tried.found["untested"]["tested"] == "import"


def test_a_failure_that_does_not_repeat_is_flaky(tried):
    assert tried.found["moody"]["flaky"] == ["tests.test_a::test_coin"]


def test_only_the_packages_that_the_candidate_requires_move(tried):
    """A newer bystander would now install, and is held."""
    assert tried.found["moody"]["changed"] == [
        {"package": "brought", "old": "1.0", "new": None},
        {"package": "helper", "old": None, "new": "2.0"},
    ]


def test_the_most_widespread_error_comes_first_and_warnings_last(tried):
    first, *_, last = tried.result.json["causes"]
    assert (first["type"], sorted(first["tests"])) == ("AttributeError", ["capped", "dated", "early", "hurt"])
    assert (last["type"], last["warning"]) == ("DeprecationWarning", True)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("comment.md", "broken (warnings only)"),
        ("comment.md", "`DeprecationWarning: use <b>new</b>`"),
        ("page.html", "use &lt;b&gt;new"),
        ("page.html", "inconclusive"),
    ],
)
def test_the_files_hold_the_outcomes_and_errors_as_text(tried, file, text):
    assert text in (tried.cli.folder / file).read_text()


def test_a_later_report_shows_the_outcomes(tried):
    report = tried.cli("report", "--format", "markdown").out.partition("## Dependents")[2]
    assert "lib 2.0 (source) against 1.0 (latest)" in report
    assert "|hurt 1.0|❌ broken|2 newly failing" in report


def test_a_shell_in_a_dependents_cell_has_its_tests(tried):
    shell = tried.cli("shell", tried.found["hurt"]["candidate"], stdin="cat tests/test_a.py")
    assert "def test_legacy" in shell.out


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
