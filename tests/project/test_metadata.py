"""What `init` reads from a project, wherever it is declared."""

import textwrap

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.project.find_suite import find_suite
from compatgrid.project.package import read_package

PROJECT = '[project]\nname = "mine"\n'
NEEDS = ["a>=1.2", 'b; python_version < "3.10"']


@pytest.fixture
def read(tmp_path):
    def write_and_read(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        return read_package(tmp_path)

    return write_and_read


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": f"\ufeff[project]\r\nname = 'My_Lib'\nrequires-python = '>=3.9'\ndependencies = {NEEDS}"},
        {
            "pyproject.toml": """
                project = {name = "my-lib", requires-python = ">=3.9", dynamic = ["dependencies"]}
                tool.setuptools.dynamic.dependencies = {file = ["one.txt"]}
            """,
            "one.txt": "a>=1.2  # why\n-r two.txt",
            "two.txt": f"-r one.txt\n--no-binary b\n{NEEDS[1]}",
        },
        {
            "pyproject.toml": """
                [tool.poetry]
                name = "my-lib"
                [tool.poetry.dependencies]
                python = ">= 3.9"
                a = ">=1.2"
                b = {version = "*", python = "<3.10"}
                c = {version = "1", optional = true}
            """
        },
        {
            "setup.py": "setup(name='my-lib')",
            "setup.cfg": f"[options]\npython_requires = >=3.9\ninstall_requires =\n a>=1.2\n # c\n {NEEDS[1]}",
        },
        {"setup.py": f"1/0\nR = {NEEDS}\nx.setup(name='my-lib', python_requires='>=3.9', install_requires=R)"},
        {
            "setup.py": "setup(name='my-lib', python_requires='>=3.9', install_requires=read('requirements.txt'))",
            "requirements.txt": "\n".join(NEEDS),
        },
        {
            "setup.py": "setup(**facts())",
            "PKG-INFO": "Name: my-lib\nRequires-Python: >=3.9\n"
            + "".join(f"Requires-Dist: {line}\n" for line in [*NEEDS, "c; extra == 'x'"]),
        },
        {
            "setup.py": "print 'old'",
            "my_lib.egg-info/PKG-INFO": "Name: my-lib\nRequires-Python: >=3.9\n",
            "my_lib.egg-info/requires.txt": 'a>=1.2\n\n[:python_version < "3.10"]\nb\n\n[x]\nc',
        },
    ],
    ids=["standard", "dynamic", "poetry", "setup.cfg", "setup.py", "requirements.txt", "PKG-INFO", "egg-info"],
)
def test_every_way_of_saying_it_reads_the_same(read, files):
    package = read(files)
    assert (package.name, str(package.python), list(map(str, package.dependencies))) == ("my-lib", ">=3.9", NEEDS)


@pytest.mark.parametrize(
    ("constraint", "specifier"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("^0.0", ">=0.0,<0.1"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("~1", ">=1,<2"),
        ("1.2.*", "==1.2.*"),
        (">= 1.2, < 1.5", ">=1.2,<1.5"),
        ("^1.2 || ^2.0", ">=1.2,<3"),
    ],
)
def test_poetry_s_constraints(read, constraint, specifier):
    package = read({"pyproject.toml": f"[tool.poetry]\nname = 'x'\ndependencies.a = '{constraint}'"})
    assert package.dependencies[0].specifier == specifier


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[project", "is not TOML"),
        ("[tool.ruff]", "give [project] a `name`"),
        ("project = 1", "wrong type"),
        (PROJECT + "dependencies = 'a'", "wrong type"),
        (PROJECT + "requires-python = '3.9'", "write a range"),
        (PROJECT + "[dependency-groups]\ntest = [{include-group = 'test'}]", "includes itself"),
    ],
)
def test_bad_metadata_is_named(read, toml, message):
    with pytest.raises(UsageError) as raised:
        read({"pyproject.toml": toml})
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("toml", "files", "requirements"),
    [
        ("", {}, ["pytest"]),
        ("optional-dependencies.tests = ['pytest>=7', 'c']", {}, ["mine[tests]"]),
        ("[dependency-groups]\nb = ['c']\nTest = ['d>1', {include-group = 'B'}]", {}, ["pytest", "d>1", "c"]),
        ("[dependency-groups]\ndev = ['sphinx', 'PyYAML', 'pytest-mock']", {}, ["pytest", "pytest-mock", "PyYAML"]),
        ("", {"requirements/tests.in": "pytest\nc", "requirements/tests.txt": "c==1\nd==1"}, ["pytest", "c"]),
        ("", {"test-requirements.txt": "pytest==8.0.0 \\\n  --hash=sha256:00"}, ["pytest"]),
        ("[tool.pytest.ini_options]\naddopts = '--cov=mine'", {}, ["pytest", "pytest-cov"]),
    ],
)
def test_the_packages_that_tests_need(read, toml, files, requirements):
    package = read({"pyproject.toml": PROJECT + toml, "tests/test_a.py": "import yaml", **files})
    assert find_suite(package).requirements == requirements


@pytest.mark.parametrize(
    ("files", "targets", "copied"),
    [
        ({"test/test_a.py": "", "conftest.py": "", "pytest.ini": ""}, "test", "test pytest.ini conftest.py"),
        ({"check/test_a.py": "", "tox.ini": "[pytest]\ntestpaths = check gone"}, "check", "check tox.ini"),
        (
            {"test_a.py": "import mine, aid; open('data/a')", "aid.py": "", "data/a": ""},
            "test_a.py",
            "test_a.py aid.py data",
        ),
        ({"mine/tests/test_a.py": "import mine", "mine.egg-info/x": ""}, "mine", "mine"),
        ({"mine/tests/test_a.py": "from .. import a"}, "mine", "mine"),
        (
            {"tests/test_a.py": "", "pytest.ini": "[pytest]\naddopts = --doctest-modules"},
            "tests mine",
            "tests mine pytest.ini",
        ),
        ({"tests/tests.py": "", "tests/aid.py": ""}, "tests/tests.py", "tests"),
    ],
)
def test_where_the_tests_are(read, files, targets, copied):
    suite = find_suite(read({"pyproject.toml": PROJECT, "mine/__init__.py": "", **files}))
    assert (suite.command[3:-1], suite.files) == ([f"{{args:{targets}}}"], copied.split())


def test_with_no_tests_it_imports_the_package(read):
    suite = find_suite(read({"pyproject.toml": PROJECT, "src/other/__init__.py": ""}))
    assert suite.command == ["python", "-c", "import other"]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"runtests.py": ""}, "python runtests.py"),
        (
            {"tests/settings.py": "", "tests/z_settings.py": "DATABASES"},
            "python -m django test {args:tests} --settings=tests.z_settings",
        ),
    ],
)
def test_django_s_tests_run_with_its_own_runner(read, files, command):
    suite = find_suite(read({"pyproject.toml": PROJECT, "tests/test_a.py": "from django import test", **files}))
    assert (" ".join(suite.command), suite.requirements, "runtests.py" in suite.files) == (
        command,
        [],
        "runtests.py" in files,
    )


def suite_with(read, files):
    return find_suite(read({"pyproject.toml": PROJECT, "tests/test_a.py": "import tool", **files}))


def test_a_test_file_of_editable_lines_is_referred_to(read):
    suite = suite_with(read, {"requirements-test.txt": "-e .[dev]"})
    assert suite.needs.requirements == ("pytest", "-r requirements-test.txt")
    assert suite.requirements == ["pytest", "mine[dev]"]


def test_constraints_narrow_the_tools_that_are_copied(read):
    suite = suite_with(read, {"requirements-dev.txt": "-c c.txt\ntool", "c.txt": "tool<2\npytest-other<3"})
    assert suite.needs.requirements == ("pytest", "tool<2")


def test_this_hosts_variables_are_not_copied(read, monkeypatch):
    monkeypatch.setenv("PRIVATE", "123")
    assert suite_with(read, {"requirements-test.txt": "tool>=${PRIVATE}"}).requirements == ["pytest"]
