"""Each command's exit code and output. A test takes one small project through several commands."""

import subprocess
import sys

from tests.golden.pinning import Golden
from tests.golden.placeholders import blank
from tests.support.index import source_tree
from tests.support.scripts import PYTHON, write_matrix

WORKS = "def answer(): return 42"
BROKEN = "def answer(): raise ValueError('no <b>answer</b> | here')"
SCRIPT = "import lib\nlib.answer()\n"
SUITE = """
import unittest, lib

class Tests(unittest.TestCase):
    def test_answer(self): lib.answer()
    def test_version(self): assert lib.__version__
    def test_later(self): self.skipTest("not yet")
"""
UNITTEST = ["python", "-m", "unittest", "test_lib"]
FAILS_ONCE = """
import os
if not os.path.exists(os.environ["MARK"]):
    os.mkdir(os.environ["MARK"])
    raise RuntimeError("only the first time")
"""
ON_PYTHON = f"--axis python={PYTHON}"


def publish(index):
    """lib 1.0 to 1.4, one in each month from January 2020. It is broken from 1.3 on."""
    for minor, code in enumerate([WORKS, WORKS, WORKS, BROKEN, BROKEN]):
        index.add("lib", f"1.{minor}", code=code, released=f"2020-0{minor + 1}-01")
    index.add("app", "1.0", requires=["lib>=1.1"])


def test_a_grid_with_each_status(cli, index, tmp_path):
    publish(index)
    cli.env["MARK"] = str(tmp_path / "mark")
    cli.write("test_lib.py", SUITE)
    cli.write("save.py", "import os, lib\nopen(os.environ['COMPATGRID_DATA'] + '/saved', 'w').write(lib.__version__)\n")
    cli.write("affected.txt", "app==1.0\nlib==1.3\n")
    cli.write("untested.txt", "app==1.0\nlib==0.1\n")
    scenarios = {
        "answer": {"code": SCRIPT, "with": ["app"], "matrix": {"lib": ["1.0", "1.2", "1.3", "1.4", "9.0"]}},
        "suite": {"command": UNITTEST, "files": ["test_lib.py"], "matrix": {"lib": ["1.3"]}},
        "load": {
            "code": "import os\nprint(open(os.environ['COMPATGRID_DATA'] + '/saved').read())\n",
            "writer": {"script": "save.py"},
            "matrix": {"writer.lib": ["1.0"], "lib": ["1.2"]},
        },
        "moody": {"code": FAILS_ONCE, "repeat": 2, "pass_env": ["MARK"]},
        "declines": "import unittest\nraise unittest.SkipTest('not here')\n",
        "absent": {"command": ["no-such-program"]},
    }
    known = {"no-answer": {"error": "ValueError", "where": {"lib": "1.4"}, "workaround": "Keep lib below 1.3."}}
    write_matrix(cli, scenarios, known=known)
    with Golden(cli, index, "grid") as golden:
        golden.json("plan", "plan --json")
        cells = golden.json("run", "run -j 1 --json")["cells"]
        ids = {(cell["scenario"], cell["axes"].get("lib")): cell["id"] for cell in cells}
        passing, failing, suite = ids["answer", "1.2"], ids["answer", "1.3"], ids["suite", "1.3"]
        golden.json("run-reused", f"run --cell {passing} --json")
        golden.text("run", "run answer -j 1")
        golden.text("run-nothing-selected", "run --where lib=7 --json")
        golden.json("plan-reused", "plan answer --json")
        golden.json("show-suite", f"show {suite} --json")
        golden.text("show-suite", f"show {suite}")
        golden.text("show-writer", f"show {ids['load', '1.2']}")
        golden.json("report", "report suite load --json")
        golden.text("report", "report")
        golden.text("report-markdown", "report --format markdown")
        golden.text("report-compact", "report --format markdown --compact")
        golden.text("report-out-of-date", "report -o grid.md --check")
        golden.json("explain", "explain answer --json")
        golden.text("explain", "explain answer")
        for name in ("known", "constraints", "warning"):
            golden.text(f"explain-{name}", f"explain answer --format {name}")
        check = f"check --scenario answer --python {PYTHON}"
        golden.json("check-affected", f"{check} affected.txt --json")
        golden.text("check-affected", f"{check} affected.txt")
        golden.json("check-untested", f"{check} untested.txt --require-tested --json")
        golden.json("repro", f"repro {failing} -o bug --json")
        golden.json("repro-minimal", f"repro {failing} --minimal --json", narrow=without_dockerfile)
        golden.json("render-out-of-date", "render answer --where lib=1.2 --check --json")
        golden.json("render", "render answer --where lib=1.2 --json")


def without_dockerfile(output):
    """Its text tells of the host and of conda-forge's newest builds."""
    return output | {"dockerfile": blank("dockerfile", output["dockerfile"])}


def test_a_regression(cli, index):
    publish(index)
    cli.write("test_lib.py", SUITE)
    suite = {"command": UNITTEST, "files": ["test_lib.py"], "matrix": {"lib": ["latest"]}}
    write_matrix(cli, {"suite": suite})
    with Golden(cli, index, "regression") as golden:
        cell = cli("run", "--as-of", "2020-03-15", "--json").cell["id"]
        cli("run", "--as-of", "2020-04-15")
        golden.json("diff", "diff --json")
        golden.text("diff", "diff")
        golden.text("diff-markdown", "diff --format markdown")
        golden.text("report-markdown", "report --format markdown")
        golden.json("bisect-cell", f"bisect {cell} --confirm 1 -j 1 --json")
        golden.text("bisect-cell", f"bisect {cell} --confirm 1 -j 1")
        cli("run", "--as-of", "2020-03-15")
        golden.text("diff-fixed", "diff")
        golden.text("diff-fixed-markdown", "diff --format markdown")


def test_searches(cli, index):
    publish(index)
    for version in ("1.1", "1.2"):
        index.add("app", version, requires=["lib"], released="2021-01-01")
    cli.write("repro.py", SCRIPT)
    cli.write("good.txt", "app==1.0\nlib==1.2\n")
    cli.write("bad.txt", "app==1.0\nlib==1.3\n")
    bisect = f"bisect repro.py {ON_PYTHON} --confirm 1 -j 1"
    searches = {
        "release": f"{bisect} --over lib --good 1.0 --bad 1.4",
        "date": f"{bisect} --with app --over date --good 2020-03-20 --bad 2020-04-10",
        "freeze": f"{bisect} --over freeze --good good.txt --bad bad.txt",
    }
    with Golden(cli, index, "searches") as golden:
        for name, command in searches.items():
            golden.json(f"bisect-{name}", f"{command} --json")
            golden.text(f"bisect-{name}", command)
            golden.text(f"bisect-{name}-markdown", f"{command} --format markdown")
        golden.json("bisect-no-boundary", f"{bisect} --over lib --good 1.0 --bad 1.2 --json")
        golden.json("bisect-reversed", f"{bisect} --over lib --good 1.3 --bad 1.2 --json")
        chart = f"map repro.py {ON_PYTHON} --axis lib=1.0..1.3 --axis app=1.0..1.2 --audits 0 -j 1"
        golden.json("map", f"{chart} --json", narrow=one_cell_of_each_kind)
        golden.text("map", chart)


def one_cell_of_each_kind(chart):
    """The first that was measured and the first that was inferred. The text has the whole grid."""
    measured = [cell for cell in chart["cells"] if cell["executed"] and not cell["inferred"]]
    inferred = [cell for cell in chart["cells"] if cell["inferred"]]
    return chart | {"cells": [measured[0], inferred[0]]}


def test_studies(cli, index):
    publish(index)
    files = {"test_lib.py": SUITE, "PKG-INFO": "Name: app\nVersion: 1.0\n"}
    index.add("app", "1.0", sdist=True, requires=["lib>=1.1"], files=files)
    index.add("calm", "1.0", requires=["lib<1.3"])
    index.add("calm", "1.0", sdist=True, requires=["lib<1.3"], files={"PKG-INFO": "Name: calm\nVersion: 1.0\n"})
    downstream = {
        "package": "lib",
        "baseline": "1.2",
        "candidate": "1.3",
        "matrix": {"python": [PYTHON]},
        "dependents": {"app": {"command": UNITTEST, "files": ["test_lib.py"]}, "calm": {}},
    }
    write_matrix(cli, {"answer": SCRIPT}, downstream=downstream)
    with Golden(cli, index, "studies") as golden:
        bounds = "bounds answer --of app==1.0 --confirm 1 -j 1"
        golden.json("bounds", f"{bounds} --json")
        golden.text("bounds", bounds)
        golden.text("bounds-markdown", f"{bounds} --format markdown")
        golden.json("downstream", "downstream --confirm 1 -j 1 --json")
        golden.text("downstream", "downstream --confirm 1 -j 1")
        golden.text("downstream-markdown", "downstream --confirm 1 -j 1 --format markdown")
        golden.text("report", "report")
        golden.text("report-markdown", "report --format markdown")


def test_a_bundle(cli, index):
    publish(index)
    cli.write("repro.py", SCRIPT)
    with Golden(cli, index, "bundle") as golden:
        golden.json("pack-survey", "pack --survey --json")
        golden.json("pack", f"pack repro.py {ON_PYTHON} --axis lib=1.3,9.0 --json")
        on_target = [sys.executable, "job.pyz", "-o", "outcomes.zip", "--work", cli.folder.parent / "target"]
        subprocess.run(on_target, cwd=cli.folder, env=cli.env, capture_output=True)
        golden.json("ingest", "ingest outcomes.zip --json")


def test_setting_up_and_tidying_up(cli, index, tmp_path):
    publish(index)
    files = source_tree("mine", "1.0", requires=["lib>=1.1"])
    files["pyproject.toml"] += '[project]\nname = "mine"\nversion = "1.0"\ndependencies = ["lib>=1.1"]\n'
    for name, text in files.items():
        cli.write(name, text)
    with Golden(cli, index, "setup") as golden:
        golden.json("doctor", "doctor --json", narrow=without_host_facts)
        golden.json("doctor-no-docker", "doctor --backend docker --json", narrow=without_host_facts)
        golden.json("init", "init --json")
        golden.text("init-again", "init --json")
        golden.json("schema", "schema", narrow=without_repeats)
        cli.cache = tmp_path / "empty cache"
        golden.json("prune", "prune --records --json")


def without_host_facts(output):
    """The checks of the GPU and of the disk's free space are left out."""
    checks = []
    for check in output["checks"]:
        if check["name"] in ("docker", "index", "runtimes"):
            checks.append(check | {"found": blank("found", check["found"])})
    return output | {"checks": checks}


def without_repeats(schema):
    """Every section takes the settings, so only `Settings` spells them out."""
    settings = schema["definitions"]["Settings"]["properties"]
    for title, definition in schema["definitions"].items():
        properties = definition.get("properties", {})
        for name in properties:
            if title != "Settings" and properties[name] == settings.get(name):
                properties[name] = "<as in Settings>"
    return schema
