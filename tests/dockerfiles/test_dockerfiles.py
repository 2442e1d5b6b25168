"""The Dockerfiles of `render` and `repro --minimal`, which build with plain Docker."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from compatgrid.dockerfiles.narrow_to_test import narrow_to
from tests.support.index import LocalIndex, source_tree
from tests.support.scripts import run_matrix

HOSTILE = {"QUOTES": "a \"b\" 'c' $HOME \\", "LINES": "x\nRUN touch /escaped \\"}
EVERY_SETTING = """
import ctypes, os, sys
ctypes.CDLL("libcuda.so.1").cuInit
sys.path.insert(0, ".")
import pinned, floating, capped, below, built, private, mine
versions = [module.__version__ for module in (pinned, floating, capped, below, built, private, mine)]
data = [open(name).read() for name in (os.environ["COMPATGRID_DATA"] + "/made", "it's [a] $file")]
raise ValueError([versions, data, os.environ["QUOTES"], os.environ["LINES"]])
"""
STUB = """
import ctypes, os, sys, pinned, below
ctypes.CDLL("libcuda.so.1").cuInit
raise OSError([sys.version_info[:2], os.environ["COMPATGRID_DEVICE"], pinned.__version__, below.__version__])
"""
WRITER = "import below; open(below.__version__, 'w')"
FILES = {
    "below/__init__.py": "__version__ = 'a checkout'",
    "it's [a] $file": "as it is",
    "tests/__init__.py": "",
    "tests/test_bug.py": """
        import below, unittest

        class Bug(unittest.TestCase):
            def test_passes(self):
                print("another test ran")

            def test_fails(self):
                raise KeyError(below.__version__)
    """,
}


@pytest.fixture
def build_and_run(cli, index):
    """Returns how the container ended. The builds of one test share their layers, which go with the test."""
    certificates = "".join(path.read_text() for path in Path("/usr/local/share/ca-certificates").glob("*.crt"))
    arguments = {"CA_CERTIFICATE": certificates, "UV_DEFAULT_INDEX": index.url}
    for ours, theirs in {"CONDA_CHANNEL": "COMPATGRID_CHANNEL", "PIP_INDEX_URL": "PIP_INDEX_URL"}.items():
        arguments |= {ours: os.environ[theirs]} if theirs in os.environ else {}
    tag, layers = f"dockerfile-test-{os.getpid()}", []

    def docker(*words, **options):
        return subprocess.run(["docker", *words], cwd=cli.folder, capture_output=True, text=True, **options)

    def run(*source, text=None, **more):
        flags = [f"--build-arg={name}={value}" for name, value in (arguments | more).items()]
        built = docker("build", "--force-rm", "--network", "host", "-t", tag, *flags, *source, input=text)
        layers.extend(re.findall(r"(?<!Using cache\n)^ ---> (\w{12})$", built.stdout, re.MULTILINE))
        assert built.returncode == 0, built.stdout[-3000:] + built.stderr
        return docker("run", "--rm", "--network", "none", tag)

    base = docker("images", "--quiet", "debian").stdout.split()
    yield run
    docker("rmi", tag, *(layer for layer in reversed(layers) if layer not in base))


@pytest.fixture
def private_index():
    served = LocalIndex()
    yield served
    served.close()


@pytest.mark.docker
@pytest.mark.parametrize("kind", [pytest.param("rendered", marks=pytest.mark.slow), "minimal"])
def test_a_dockerfile_gives_the_verdict(cli, index, private_index, build_and_run, kind):
    private_index.add("private", "5.0", released="2024-01-01")
    index.add("private", "9.0")
    index.add("pinned", "1.0", requires=["below", "capped<2"], released="2021-06-01")
    index.add("built", "1.0", sdist=True)
    for name in ("floating", "capped", "below"):
        for version, day in {"1.0": "2020-01-01", "2.0": "2021-06-01T20:00:00Z", "3.0": "2021-06-02"}.items():
            index.add(name, version, released=day)
    for name, text in source_tree("mine", "7.0").items():
        cli.write(f"my code/{name}", text)
    for name, text in FILES.items():
        cli.write(name, text)
    old = {"python": ["3.6.15"], "pinned": ["1.0"]}  # an exact Python, so that the builds share its layer
    stub = old | {"device": ["stub"]}
    scenarios = {
        "every_setting": {
            "code": EVERY_SETTING,
            "files": ["below", "it's [a] $file"],
            "setup": ["python", "-c", "import sys; open(sys.argv[1], 'w').write('set up')", "$COMPATGRID_DATA/made"],
            "as_of": "release",
            "with": ["below", "built"],
            "override": ["capped"],
            "env": HOSTILE,
            "indexes": {"private": private_index.url},
            "matrix": stub | {"floating": ["latest"], "private": ["latest"], "mine": ["./my code"]},
        },
        "stub": {"code": STUB, "as_of": "2021-01-01", "matrix": stub},
        "read": {
            "code": "import os, below; raise ValueError(os.listdir(os.environ['COMPATGRID_DATA']), below.__version__)",
            "writer": {"command": ["sh", "-c", 'cd $COMPATGRID_DATA && python -c "$0"', WRITER]},
            "matrix": {"python": old["python"], "below": ["1.0"], "writer.below": ["2.0"]},
        },
        "suite": {"command": ["python", "-m", "unittest"], "files": ["tests", "below"], "matrix": old},
    }
    versions = ["1.0", "2.0", "2.0", "2.0", "1.0", "5.0", "7.0"]
    errors = {
        "every_setting": f"ValueError: {[versions, ['set up', 'as it is'], *HOSTILE.values()]}",
        "stub": "OSError: [(3, 6), 'stub', '1.0', '1.0']",
        "read": "ValueError: (['2.0'], '1.0')",
        "suite": "KeyError: '3.0'",
    }
    cells = run_matrix(cli, scenarios).by("scenario", None)
    assert {name: "{type}: {message}".format(**cell["error"]) for name, cell in cells.items()} == errors

    if kind == "rendered":
        assert cli("render").code == 0
        for name in ("every_setting", "read"):
            done = build_and_run("-f", f"images/{cells[name]['id']}.Dockerfile", ".", INDEX_PRIVATE=private_index.url)
            assert (done.returncode, done.stderr.splitlines()[-1]) == (1, errors[name]), done.stderr
        return

    index.add("below", "4.0", released="2019-01-01")  # which only the record's pins keep out
    for name in ("suite", "stub"):
        done = build_and_run("-", text=cli("repro", cells[name]["id"], "--minimal").out)
        assert (done.returncode, errors[name] in done.stderr.splitlines(), done.stdout) == (1, True, ""), done.stderr


def test_a_minimal_dockerfile_holds_the_recorded_pins_and_needs_no_index(cli, index):
    index.add("lib", "1.0", requires=["below"])
    index.add("below", "3.0")
    cell = run_matrix(cli, {"bug": {"code": "import lib", "matrix": {"lib": ["latest"]}}}).cell
    index.close()
    assert cli("repro", cell["id"], "--minimal", "-o", "bug.Dockerfile").out == ""
    text = (cli.folder / "bug.Dockerfile").read_text()
    assert "--no-deps below==3.0 lib==1.0\n" in text
    assert f"python=={cell['python']} " in text


def test_a_cell_that_its_host_skipped_is_resolved_for_its_minimal_dockerfile(cli, index):
    index.add("lib", "1.0")
    section = {"matrix": {"device": ["cuda"], "lib": ["latest"]}}
    cell = run_matrix(cli, {"bug": section}, env={"CUDA_VISIBLE_DEVICES": ""}).cell
    assert cell["status"] == "skipped"
    assert "--no-deps lib==1.0\n" in cli("repro", cell["id"], "--minimal").out


def test_a_cell_that_does_not_resolve_has_no_minimal_dockerfile(cli, index):
    index.add("lib", "1.0")
    cell = run_matrix(cli, {"bug": {"matrix": {"lib": ["2.0"]}}}).cell
    result = cli("repro", cell["id"], "--minimal")
    assert (result.code, result.out) == (2, "")
    assert "never got its packages" in result.err


@pytest.fixture
def project_with_ignored_files(cli):
    for name, text in {
        ".gitignore": ".env",
        ".env": "made-up",
        "app/.env": "made-up",
        "app/a": "",
        "data/b": "",
    }.items():
        cli.write(name, text)
    (cli.folder / "link").symlink_to("/etc/hostname")
    return run_matrix(cli, {"s": {"command": ["false"], "files": ["."]}}).cell


def test_a_minimal_dockerfile_holds_no_ignored_file_and_follows_no_link(cli, project_with_ignored_files):
    text = cli("repro", project_with_ignored_files["id"], "--minimal").out
    assert "made-up" not in text
    assert "ln -s -- /etc/hostname link" in text


def test_an_ignored_file_in_a_named_folder_is_handed_on_only_if_it_is_named(cli):
    cli.write("tests/.gitignore", ".env")
    cli.write("tests/.env", "made-up")
    cell = run_matrix(cli, {"s": {"command": ["cat", "tests/.env"], "files": ["tests"]}}).cell
    assert cell["status"] == "pass"
    assert "made-up" not in cli("repro", cell["id"], "--minimal").out
    assert "tests/.env, which git ignores" in cli("pack").err
    run_matrix(cli, {"s": {"command": ["true"], "files": ["tests", "tests/.env"]}})
    assert "made-up" in cli("repro", cell["id"], "--minimal").out


def test_a_rendered_file_copies_no_ignored_file(cli, project_with_ignored_files):
    cli("render")
    text = (cli.folder / f"images/{project_with_ignored_files['id']}.Dockerfile").read_text()
    assert re.findall(r"^COPY (?!--)(.*)", text, re.MULTILINE) == [".gitignore ./", "app/a ./app/", "data ./data"]


CASES = """
import unittest
from tests.test_helpers import HELP

class TestA(unittest.TestCase):
    def test_one(self): print("RAN one")
    def test_one_more(self): print("RAN more")
"""


@pytest.mark.parametrize(
    ("command", "test", "ran"),
    [
        ("pytest -s -c tests/pytest.ini tests/test_b.py tests/", "test_a.TestA::test_one", ["one"]),
        ("pytest -s --rootdir . .", "tests.test_b::test_p[a.b::c]", ["a.b::c"]),
        ("pytest -s tests", "tests.test_a", ["one", "more"]),
        ("unittest discover -s tests", "test_a.TestA::test_one", ["one"]),
        ("unittest", "tests.test_a.TestA::test_one", ["one"]),
        ("unittest", "unittest.loader._FailedTest.tests::test_a", ["one", "more"]),
    ],
)
def test_a_suite_is_narrowed_to_one_test(cli, command, test, ran):
    cases = "import pytest\n@pytest.mark.parametrize('x', ['a.b::c', 'd'])\ndef test_p(x): print('RAN', x)"
    files = {"__init__.py": "", "pytest.ini": "", "test_a.py": CASES, "test_b.py": cases, "test_helpers.py": "HELP = 1"}
    paths = {f"tests/{name}": cli.write(f"tests/{name}", text) for name, text in files.items()}
    narrowed, kept = narrow_to(test, [sys.executable, "-m", *command.split()], paths)
    assert len(paths.keys() - kept.keys()) == (2 if "test_b" in test else 1)
    for name in paths.keys() - kept.keys():
        paths[name].unlink()
    done = subprocess.run(narrowed, cwd=cli.folder, capture_output=True, text=True)
    assert (done.returncode, re.findall(r"RAN (\S+)", done.stdout)) == (0, ran), [narrowed, done]
