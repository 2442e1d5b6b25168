"""A small project for `init` to read, and made-up releases."""

from compatgrid.model.releases import File, Release

PROJECT = """
[project]
name = "mine"
requires-python = ">=3.10"
dependencies = ["web>=4"]
optional-dependencies = {fast = ["speed"]}
[dependency-groups]
test = ["pytest"]
"""
VERSIONS = {
    "python": [f"3.{minor}.1" for minor in range(9, 18)],
    "web": ["4.2.0", "4.2.9", "5.0.3", "5.1.0", "5.1.2"],
    "pytest": ["7.0", "9.0"],
}


def releases(name):
    def release(version):
        day = f"{2011 + int(version.split('.')[1])}-10-01" if name == "python" else "2022-01-01"
        needs = ">=3.11" if (name, version) == ("pytest", "9.0") else None
        wheel = f"{name}-{version}-py3-none-any.whl"
        blank = dict.fromkeys(File._fields) | {"filename": wheel, "url": wheel, "requires_python": needs}
        return Release(version=version, released=day, yanked=False, files=(File(**blank),))

    return list(map(release, VERSIONS.get(name, ["1.0"])))


def rows(cells):
    return [" ".join(value for axis, value in cell.axes.items() if axis != "mine") for cell in cells]
