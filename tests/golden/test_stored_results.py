"""What the reading commands give for results that released versions wrote."""

import json
import shutil
from pathlib import Path

from tests.golden.pinning import Golden

HERE = Path(__file__).parent
RELEASED = HERE.parent / "results" / "released.jsonl"


def test_records_of_the_first_release(cli, index):
    cli.write("results/run.jsonl", RELEASED.read_text())
    with Golden(cli, index, "released", stored=True) as golden:
        golden.json("report", "report --offline --json")
        golden.text("report", "report --offline")
        golden.text("report-markdown", "report --offline --format markdown")
        golden.json("diff", "diff from_dlpack-87bfff20 from_dlpack-ee00ee76 --json")
        golden.json("explain", "explain --offline --json")
        golden.json("show", "show from_dlpack-ee00ee76 --json")
        for line in RELEASED.read_text().splitlines():
            cell = json.loads(line)["id"]
            golden.text(f"show-{cell}", f"show {cell}")


def test_a_sample_of_this_repositorys_results(cli, index):
    """`stored/` holds lines of `results/`, and their scenarios, as of commit e5627db. Never edit them."""
    shutil.copytree(HERE / "stored", cli.folder, dirs_exist_ok=True)
    cli.write("freeze.txt", "torch==1.9.0\nnumpy==1.22.0\nthinc==8.1.0\npackaging==21.3\n")
    with Golden(cli, index, "stored", stored=True) as golden:
        golden.json("report", "report --offline --json")
        golden.text("report", "report --offline")
        for name in ("markdown", "summary", "csv", "junit", "badge"):
            golden.text(f"report-{name}", f"report --offline --format {name}")
        golden.text("report-compact", "report --offline --format markdown --compact")
        golden.json("diff", "diff --json")
        golden.text("diff", "diff")
        golden.json("show-writer", "show spacy_load-109213c5 --json")
        golden.json("explain", "explain --offline --json")
        golden.text("explain", "explain --offline")
        golden.json("check", "check freeze.txt --python 3.9 --json")
        golden.text("check", "check freeze.txt --python 3.9")
