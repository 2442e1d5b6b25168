"""Which Pythons, and which releases of each dependency, a first grid tries."""

from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.commands.init.ends import dependency_ends, minor_of, supported_pythons
from compatgrid.model.releases import File, Release
from compatgrid.project.package import Package

TAGS = {"0.9": "cp27-none-any", "1.0": "py3-none-any", "1.1": "cp38-none-any", "3.0rc1": "py3-none-any"}


def releases(name):
    if name == "python":
        return [Release(f"3.{minor}.9", None, False) for minor in range(6, 13)]
    versions = ["0.9", "1.0", "1.1", "1.2", "1.3", "1.4", "1.4.1", "2.0", "3.0rc1"] if name == "a" else []
    files = (File(f"a-{v}-{TAGS.get(v, 'py3-none-any')}.whl", "", None, None, None, None, False) for v in versions)
    return [Release(version, None, version == "1.2", (file,)) for version, file in zip(versions, files, strict=True)]


def unreachable(name):
    raise HarnessError("the index is down")


def package(python=">=3.9", minors=(), needs=()):
    return Package(
        root=Path(),
        name="mine",
        python=SpecifierSet(python),
        classifiers=[f"Programming Language :: Python :: 3.{minor}" for minor in minors],
        dependencies=list(map(Requirement, needs)),
        extras={},
        groups={},
    )


@pytest.mark.parametrize(
    ("python", "minors", "expected"),
    [
        (">=3.10", (), "3.10 3.11 3.12"),
        (">=3.8.1,!=3.9.*,<3.11", (), "3.8 3.10"),
        (">=3.9,<=3.10", (), "3.9"),
        (">=2.7", (5, 7), "3.6 3.7"),
        (">=3.11", (8,), "3.11 3.12"),
        ("", (9, 10), "3.9 3.10"),
    ],
)
def test_pythons(python, minors, expected):
    assert list(map(minor_of, supported_pythons(package(python, minors), releases))) == expected.split()


def test_a_project_for_python_2_is_refused():
    with pytest.raises(UsageError, match="is the oldest"):
        supported_pythons(package("<3"), releases)


@pytest.mark.parametrize(
    ("needs", "catalog", "expected"),
    [
        (["A>=1.0"], releases, "3.9 1.0 latest"),
        (["a"], releases, "3.9 1.0 latest"),
        (["a>=1.1"], releases, "3.9 1.3 latest"),  # 1.1 has no wheel, and 1.2 is yanked
        (["a>1.3,<2"], releases, "3.9 1.4 1.*"),
        (["a>=1,<3"], releases, "3.9 1.0 2.*"),
        (["a~=1.4.0"], releases, "3.9 1.4 1.4.*"),
        (["a>=1,<=1.4"], releases, "3.9 1.0 1.4"),
        (["a>=1,!=2.0"], releases, "3.9 1.0 1.*"),
        (["a==1.3"], releases, "3.9 1.3"),
        (["a>=1.3; python_version > '3.10'"], releases, "3.11 1.3 latest"),
        (["a>=1", "a>=1.4; python_version < '3.10'"], releases, "3.9 1.4 latest"),
        (["a>=1; sys_platform == 'win32'", "b @ https://example.test/b.whl"], releases, ""),
        (["private>=4"], releases, "3.9 4 latest"),
        (["a>=1.1"], unreachable, "3.9 1.1 latest"),
    ],
)
def test_ends(needs, catalog, expected):
    mine = package(needs=needs)
    ends = dependency_ends(mine, supported_pythons(mine, catalog), catalog)
    assert [word for end in ends for word in (end.python, *end.values)] == expected.split()
