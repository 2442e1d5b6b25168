"""`bisect` over dates, freezes and a recorded cell's locks, through the real command."""

import subprocess

import pytest

from tests.support.index import source_tree

BROKEN = "raise RuntimeError('no frob')"


def culprits(result):
    assert result.code == 0, result.out + result.err
    return {c["package"]: (c["good"], c["bad"]) for c in result.json["culprits"]}


def along(result):
    return {c["package"]: (c["good"], c["bad"]) for c in result.json["along"]}


@pytest.fixture
def over_dates(cli):
    def bisect(script, good="2020-01-01", bad="2020-01-20"):
        cli.write("repro.py", script)
        ends = ("--over", "date", "--good", good, "--bad", bad)
        return cli("bisect", "repro.py", "--with", "app", *ends, "--confirm", "0", "--json")

    return bisect


@pytest.fixture
def over_freezes(cli):
    def bisect(script, good, bad, *more):
        cli.write("repro.py", script)
        for name, text in (("good.txt", good), ("bad.txt", bad)):
            (cli.folder / name).write_bytes(text if isinstance(text, bytes) else text.replace(" ", "\n").encode())
        ends = ("--over", "freeze", "--good", "good.txt", "--bad", "bad.txt")
        return cli("bisect", "repro.py", *ends, "--confirm", "0", "--json", *more)

    return bisect


def releases(index, name, days, **options):
    for major, day in enumerate(days, 1):
        index.add(name, f"{major}.0", released=f"2020-01-{day:02}", **options)


def test_two_transitive_packages_that_are_guilty_only_together(over_dates, index):
    index.add("app", "1.0", requires=["a", "b", "c"])
    releases(index, "a", [1, 3, 5, 7])
    releases(index, "b", [1, 9, 12, 15])
    releases(index, "c", [1, 4, 12, 18])
    result = over_dates("import a, b\nassert a.__version__ < '3' or b.__version__ < '3', 'both'")
    assert culprits(result) == {"a": ("2.0", "3.0"), "b": ("2.0", "3.0")}
    assert (result.json["last_good"], result.json["first_bad"]) == ("2020-01-11", "2020-01-12")
    assert result.json["pin_suffices"] is True


def test_a_date_search_finds_a_fix(over_dates, index):
    index.add("app", "1.0", requires=["a"])
    releases(index, "a", [1, 3, 5, 7])
    fix = over_dates("import a\nassert a.__version__ >= '3'", good="2020-01-20", bad="2020-01-01")
    assert culprits(fix) == {"a": ("3.0", "2.0")}
    assert fix.json["culprits"][0]["pin"] == "a>=3.0"


def test_a_release_that_drops_a_dependency(over_dates, index):
    index.add("app", "1.0", requires=["cli"], code="import parser_")
    index.add("parser_x", "1.0", files={"parser_/__init__.py": ""})
    index.add("cli", "1.0", requires=["parser-x"])
    index.add("cli", "2.0", released="2020-01-10")
    result = over_dates("import app")
    assert (culprits(result), along(result)) == ({"cli": ("1.0", "2.0")}, {"parser-x": ("1.0", None)})


def test_a_second_cause_is_reported(over_dates, index):
    index.add("app", "1.0", requires=["a", "b"])
    releases(index, "a", [1, 5])
    releases(index, "b", [1, 15])
    result = over_dates("import a, b\nassert a.__version__ == b.__version__ == '1.0', 'moved'")
    assert (culprits(result), result.json["pin_suffices"]) == ({"a": ("1.0", "2.0")}, False)


def test_a_date_search_gets_a_release_that_was_yanked_since(over_dates, index, cli):
    index.add("app", "1.0", requires=["lib"], code="import lib")
    index.add("lib", "1.0")
    index.add("lib", "2.0", code=BROKEN, yanked=True, released="2020-01-05")
    index.add("lib", "2.1", released="2020-03-01")
    for bad in ("2020-01-06", "2020-02-20"):
        result = over_dates("import app", bad=bad)
        assert (culprits(result), result.json["first_bad"]) == ({"lib": ("1.0", "2.0")}, "2020-01-05")
        assert result.json["culprits"][0]["yanked"] == ["2.0"]
    ordinary = cli("run", "repro.py", "--with", "app", "--as-of", "2020-01-06", "--json").cell
    assert (ordinary["status"], ordinary["installed"]["lib"]) == ("pass", "1.0")


def test_a_yanked_release_does_not_spoil_later_days(over_dates, index):
    index.add("app", "1.0", requires=["lib", "other"], code="import lib, other")
    releases(index, "lib", [1])
    index.add("lib", "2.0", code="raise ImportError('oops')", yanked=True, released="2020-01-05")
    releases(index, "other", [1])
    index.add("other", "2.0", code=BROKEN, released="2020-02-10")
    index.add("other", "1.1", released="2020-06-01")  # it is newer than any day that is searched
    for good in ("2020-01-01", "2020-01-06"):
        result = over_dates("import app", good=good, bad="2020-03-01")
        assert (culprits(result), result.json["certain"]) == ({"other": ("1.0", "2.0")}, True)


def test_a_freeze_search_tries_yanked_releases_and_names_untested_ones(over_freezes, index, cli):
    for major in range(1, 6):
        code = "raise SystemExit(77)" if major == 2 else BROKEN * (major >= 3)
        index.add("model", f"{major}.0", requires=[f"core=={major}.0"], code="import core", yanked=major in (3, 5))
        index.add("core", f"{major}.0", code=code, yanked=major in (3, 5))
    result = over_freezes("import model", "model==1.0 core==1.0", "model==5.0 core==5.0")
    assert (culprits(result), result.json["certain"]) == ({"model": ("1.0", "3.0")}, False)
    ends = ("--over", "freeze", "--good", "good.txt", "--bad", "bad.txt")
    first_line = cli("bisect", "repro.py", *ends, "--confirm", "0", "--format", "markdown").out.splitlines()[1]
    assert first_line == "Broken by model 3.0 (yanked), or by an untested release: model 2.0."


def test_packages_in_lockstep_are_narrowed_as_one(over_freezes, index):
    for major in range(1, 7):
        index.add("model", f"{major}.0", requires=[f"core=={major}.0"], code="import core")
        index.add("core", f"{major}.0", code=BROKEN * (major >= 4))
    releases(index, "other", [1, 2])
    result = over_freezes("import model", "model==1.0 core==1.0 other==1.0", "model==6.0 core==6.0 other==2.0")
    assert (culprits(result), along(result)) == ({"model": ("3.0", "4.0")}, {"core": ("3.0", "4.0")})
    assert (result.json["last_good"], result.json["first_bad"]) == ("3.0", "4.0")


def test_a_package_is_not_blamed_for_what_it_drags_in(over_freezes, index):
    index.add("app", "1.0", requires=["lib"], code="import lib")
    index.add("app", "2.0", requires=["lib>=2"], code="import lib")
    for major in range(1, 5):
        index.add("lib", f"{major}.0", code=BROKEN * (major >= 3))
    assert culprits(over_freezes("import app", "app==1.0 lib==1.0", "app==2.0 lib==4.0")) == {"lib": ("2.0", "3.0")}


def test_a_lifted_cap_only_lets_the_culprit_in(over_freezes, index):
    for major in range(1, 5):
        index.add("app", f"{major}.0", requires=["lib<2" if major < 3 else "lib"], code="import lib")
        index.add("lib", f"{major}.0", code=BROKEN * (major >= 3))
    result = over_freezes("import app", "app==1.0 lib==1.0", "app==4.0 lib==4.0")
    assert (culprits(result), along(result)) == ({"lib": ("2.0", "3.0")}, {"app": ("1.0", "4.0")})


def test_packages_that_were_added_or_removed_by_hand(over_freezes, index):
    for name in ("plugin", "helper", "other"):
        releases(index, name, [1, 2])
    script = "from importlib.util import find_spec as has\nassert has('helper') or not has('plugin')"
    result = over_freezes(script, "helper==1.0 other==1.0", "plugin==2.0 other==2.0")
    assert culprits(result) == {"helper": ("1.0", None), "plugin": (None, "2.0")}


@pytest.fixture
def app_on_lib(index):
    index.add("app", "1.0", requires=["lib"], code="import lib")
    for major in range(1, 5):
        index.add("lib", f"{major}.0", code=BROKEN if major >= 3 else "")


@pytest.mark.usefixtures("app_on_lib")
def test_what_a_bug_report_leaves_open_is_not_taken_for_absent(over_freezes):
    report = b"It has crashed since Monday.\n\n- **lib version**: 4.0\n"
    result = over_freezes("import app", "app==1.0 lib==1.0", report)
    assert culprits(result) == {"lib": ("2.0", "3.0")}
    assert "bad.txt: Read lib 4.0. Other packages are unknown." in result.err


@pytest.mark.usefixtures("app_on_lib")
def test_a_dependency_that_a_few_pins_leave_open_is_as_the_resolver_gives_it(over_freezes):
    assert culprits(over_freezes("import app", "app==1.0 lib==1.0", "app==1.0")) == {"lib": ("2.0", "3.0")}


@pytest.mark.parametrize(("line", "named"), [("plugin==2.0", "plugin."), ("lib @ file:./mine", "lib @ /")])
def test_what_only_a_freeze_names_needs_docker_or_the_local_flag(over_freezes, index, cli, line, named):
    index.add("app", "1.0", requires=["lib"])
    index.add("lib", "1.0")
    cli.write("mine/setup.py", "raise SystemExit('it must not be built')")
    cli.env |= {"COMPATGRID_BACKEND": "auto", "DOCKER_HOST": f"unix://{cli.folder}/no.sock"}
    refused = over_freezes("import app", "app==1.0 lib==1.0", f"app==1.0\n{line}\n".encode(), "--with", "app")
    assert refused.code == 3
    assert f"Only --good or --bad names {named}" in refused.err


def test_a_freeze_from_powershell(over_freezes, index, cli):
    for major in range(1, 4):
        index.add("my_lib", f"{major}.0", code=BROKEN * (major >= 2))
    index.add("winonly", "1.0", tag="py3-none-win_amd64")
    index.add("tensor", "1.0")
    wheel = f"{index.root}/files/{index.add('remote', '1.0')}"
    for name, text in source_tree("mine", "0.1").items():
        cli.write(f"mine/{name}", text)
    shared = (
        f"# mine\nwinonly==1.0\ntensor==1.0+cu118\nremote @ {wheel}\ngone @ file:///C:/b/gone\n-e ./mine#egg=mine\n"
    )
    good, bad = (f"{shared}My.Lib=={version}\n".replace("\n", "\r\n").encode("utf-16") for version in ("1.0", "3.0"))
    result = over_freezes("import tensor, remote, mine, my_lib", good, bad)
    assert culprits(result) == {"my-lib": ("1.0", "2.0")}
    for note in ("winonly is left out", "gone is left out", "1.0 is used instead"):
        assert note in result.err


def test_a_freeze_that_pip_let_conflict_is_forced(over_freezes, index):
    index.add("app", "1.0", requires=["lib<2"], code="import lib")
    for major in range(1, 5):
        index.add("lib", f"{major}.0", code=BROKEN * (major >= 3))
    result = over_freezes("import app", "app==1.0 lib==1.0", "app==1.0 lib==4.0")
    assert culprits(result) == {"lib": ("2.0", "3.0")}
    assert "bad.txt has versions that conflict" in result.err


@pytest.mark.parametrize(
    ("bad", "message"),
    [("lib==9.0", "lib has no release 9.0"), ("lib==1.0", "do not differ"), (b"It broke.", "states no versions")],
)
def test_lists_that_allow_no_search_are_refused(over_freezes, index, bad, message):
    index.add("lib", "1.0")
    refused = over_freezes("import lib", "lib==1.0", bad)
    assert refused.code == 2
    assert message in refused.err


def test_a_freeze_line_that_cannot_be_fetched_is_named(over_freezes, index, tmp_path):
    releases(index, "lib", [1, 2])
    result = over_freezes("import lib", f"lib==1.0\n-e git+file://{tmp_path}/gone@main#egg=mine\n".encode(), "lib==2.0")
    assert result.code == 3 and "good.txt: git failed" in result.err and "If mine cannot be fetched" in result.err


@pytest.fixture
def recorded(cli, index):
    """A cell that has passed. The function runs it again, and bisects it."""
    index.add("app", "1.0", requires=["lib", "other"], code="import lib")
    for name in ("lib", "other", "base"):
        index.add(name, "1.0")
    cli.write("scenarios/s.py", "import app")
    matrix = "version: 1\nscenarios: {s: {as_of: DAY, with: [base==1.0], matrix: {app: [latest]}}}"
    cli.write("matrix.yaml", matrix.replace("DAY", "2020-01-02"))
    cell = cli("run", "--json").cell

    def bisect():
        cli.write("matrix.yaml", matrix.replace("DAY", "today"))
        cli("run")
        return cli("bisect", cell["id"], "--json")

    return bisect


def test_a_recorded_cell_is_compared_with_its_last_pass(recorded, cli, index):
    for major in (2, 3, 4):
        index.add("lib", f"{major}.0", code=BROKEN * (major >= 3), released="2020-02-01")
        index.add("other", f"{major}.0", released="2020-02-01")
    result = recorded()
    assert culprits(result) == {"lib": ("2.0", "3.0")}
    assert result.json["pin_suffices"] is True
    assert cli("diff").code == 1, "the regression must outlive its bisection"
    assert len(cli("report", "--format", "json").cells) == 1


def test_a_recorded_cell_that_now_conflicts(recorded, index):
    index.add("base", "2.0")
    for major in (2, 3, 4):
        index.add("app", f"{major}.0", requires=["base>=2"] * (major >= 3), released="2020-02-01")
    assert culprits(recorded()) == {"app": ("2.0", "3.0")}


def test_a_recorded_cell_whose_script_changed(recorded, cli):
    assert recorded().json["outcome"] == "no-boundary"
    cli.write("scenarios/s.py", "assert False")
    result = recorded()
    assert result.code == 1
    assert "No version has changed" in result.err


def test_a_recorded_cell_whose_git_branch_moved(cli, index):
    def commit(code):
        for name, text in source_tree("lib", "1.0", code=code).items():
            cli.write(f"lib/{name}", text)
        git = ("git", "-C", cli.folder / "lib", "-c", "user.name=Test", "-c", "user.email=test@example.test")
        for arguments in (("init", "-qb", "main"), ("add", "."), ("commit", "-qm", "Change"), ("rev-parse", "HEAD")):
            done = subprocess.run([*git, *arguments], check=True, capture_output=True, text=True)
        return cli("run", "repro.py", "--axis", f"lib={address}@main", "--json").cell["id"], done.stdout.strip()

    address = f"git+{(cli.folder / 'lib').as_uri()}"
    cli.write("repro.py", "import lib")
    (_, good), (cell, bad) = commit(""), commit(BROKEN)
    result = cli("bisect", cell, "--confirm", "0", "--json")
    assert culprits(result) == {"lib": (f"{address}@{good}", f"{address}@{bad}")}
