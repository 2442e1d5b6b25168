"""`diff`, `downstream`, `bounds` and `bisect --test` blame the same release for the same test."""

import json

from tests.support.scripts import PYTHON

# Of lib 1.0, 1.1 and 1.2, only the last breaks anything. Every id here holds lib's version.
VERSIONED = """
    import unittest, lib
    class T(unittest.TestCase):
        def test_sound(self): pass
    name = lib.__version__.replace(".", "_")
    setattr(T, f"test_never_{name}", lambda self: self.fail("never"))
    setattr(T, f"test_late_{name}", lambda self: self.assertNotEqual(name, "1_2"))
"""
# This module imports only with lib 1.1 and later, and its test never passes.
MENDED = """
    import unittest, lib
    assert lib.__version__ != "1.0"
    class T(unittest.TestCase):
        def test_never(self): self.fail("never")
"""
BLAMED = ["test_versioned.T::test_late_1_2"]


def test_the_commands_agree_about_one_suite(cli, index):
    versions = ["1.0", "1.1", "1.2"]
    for version in versions:
        index.add("lib", version)
    index.add("app", "1.0", requires=["lib>=1"])
    cli.write("suite/test_versioned.py", VERSIONED)
    cli.write("suite/test_mended.py", MENDED)
    command = ["python", "-m", "unittest"]
    axes = {"python": PYTHON, "app": "1.0", "lib": versions}
    scenario = {"command": command, "files_from": "./suite", "files": ["*.py"], "matrix": axes}
    section = {"package": "lib", "dependents": {"app": {"tests": "./suite", "command": command}}}
    cli.write("matrix.yaml", json.dumps({"version": 1, "scenarios": {"suite": scenario}, "downstream": section}))

    cells = cli("run", "--json").by("lib", "id")
    [change] = cli("diff", cells["1.0"], cells["1.2"], "--json").json["regressions"]
    assert change["tests"]["newly_failing"] == BLAMED

    sides = ("--baseline", "1.0", "--candidate", "1.2", "--axis", f"python={PYTHON}")
    [dependent] = cli("downstream", *sides, "--confirm", "1", "--json").json["dependents"]
    assert dependent["newly_failing"] == BLAMED

    [dependency] = cli("bounds", "--of", "app==1.0", "--confirm", "1", "--json").json["dependencies"]
    assert dependency["failing"] == ["1.2"]

    ends = ("--over", "lib", "--good", "1.0", "--bad", "1.2")
    found = cli("bisect", "suite", *ends, "--test", BLAMED[0], "--confirm", "0", "--json").json
    assert (found["last_good"], found["first_bad"]) == ("1.1", "1.2")
