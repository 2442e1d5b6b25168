"""Asks `fix` for each upgrade that REQBench lists for deep-belief-network, and tries each answer with plain pip.

The list of upgrades and the starting versions are from REQBench (https://github.com/PCART-tools/REQBench), which is
under CC BY 4.0. Its upgrades of tensorflow are left out. docs/fix.md has the method.

Run it from the repository's root: python -m bench.fix
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from packaging.version import Version
from tabulate import tabulate

SCRIPT = Path(__file__).with_name("fix_script.py")
PYTHON = "3.6"
START = "numpy==1.16.4\nscipy==0.18.1\nscikit-learn==0.18.1\n"
UPGRADES = {
    "numpy": """1.16.5 1.16.6 1.17.0 1.17.1 1.17.2 1.17.3 1.17.4 1.17.5 1.18.0 1.18.1 1.18.2 1.18.3 1.18.4 1.18.5
        1.19.0 1.19.1 1.19.2 1.19.3 1.19.4 1.19.5""",
    "scipy": """0.19.0 1.0.0 1.0.1 1.1.0 1.2.0 1.2.1 1.2.2 1.2.3 1.3.0 1.3.1 1.3.2 1.3.3 1.4.0 1.4.1
        1.5.0 1.5.1 1.5.2 1.5.3 1.5.4""",
    "scikit-learn": """0.18.2 0.19.0 0.19.1 0.19.2 0.20.0 0.20.1 0.20.2 0.20.3 0.20.4 0.21.0 0.21.1 0.21.2 0.21.3
        0.22 0.22.1 0.22.2 0.23.0 0.23.1 0.23.2 0.24.0 0.24.1 0.24.2""",
}
# The script imports a module that scikit-learn 0.24 removed, so no environment with that release can pass.
LAST_THAT_CAN_WORK = {"scikit-learn": "0.23.2"}


def ask_fix(package: str, version: str) -> dict:
    """Runs `fix` in an empty folder, so that no question reuses the results of another."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(SCRIPT, folder)
        Path(folder, "requirements.txt").write_text(START)
        command = [sys.executable, "-m", "compatgrid", "fix", SCRIPT.name, "--from", "requirements.txt"]
        command += ["--axis", f"python={PYTHON}", "--want", f"{package}=={version}", "--backend", "local", "--json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"fix gave no answer for {package} {version}:\n{done.stderr}")
    return json.loads(done.stdout)


class PlainEnvironments:
    """conda-forge's Python with pip, and nothing of compatgrid. Each is changed in place from answer to answer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._installed: dict[str, set[str]] = defaultdict(set)

    def problem_with(self, python: str, requirements: list[str]) -> str | None:
        prefix = self._folder / python
        pip = [prefix / "bin/python", "-m", "pip"]
        names = {requirement.partition("==")[0] for requirement in requirements}
        left_over = self._installed[python] - names
        self._installed[python] = names

        steps = {}
        if not prefix.exists():
            steps["no such Python"] = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge"]
            steps["no such Python"] += [f"python={python}", "pip"]
        if left_over:
            steps["cannot be cleaned"] = [*pip, "uninstall", "-qy", *left_over]
        steps["does not install"] = [*pip, "install", "-q", "--no-compile", *requirements]
        steps["fails"] = [prefix / "bin/python", SCRIPT]
        for problem, command in steps.items():
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                return f"{problem}: {done.stderr.strip()[-200:]}"
        return None


def problem_with_outcome(package: str, version: str, answer: dict) -> str | None:
    last = LAST_THAT_CAN_WORK.get(package)
    is_out_of_reach = last is not None and Version(version) > Version(last)
    if answer["outcome"] not in (["nearest"] if is_out_of_reach else ["works", "fixed"]):
        return f"the outcome is {answer['outcome']}"
    expected = f"{package}=={last if is_out_of_reach else version}"
    return None if expected in answer["requirements"] else f"it lacks {expected}"


def table_row(name: str, answers: list[dict]) -> dict:
    outcomes = [answer["outcome"] for answer in answers]
    runs = [answer["runs"] for answer in answers]
    return {
        "Package": name,
        "Upgrades": len(answers),
        **{f"`{outcome}`": outcomes.count(outcome) for outcome in ("works", "fixed", "nearest")},
        "Right with plain pip": sum(not answer["problem"] for answer in answers),
        "Median runs": f"{median(runs):g}",
        "Most runs": max(runs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=UPGRADES, action="append", help="Try only this package's upgrades.")
    packages = parser.parse_args().only or list(UPGRADES)
    if not shutil.which("micromamba"):
        sys.exit("The plain environments need micromamba; put it on PATH.")

    answers = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        plain = PlainEnvironments(Path(folder))
        for package in packages:
            for version in UPGRADES[package].split():
                answer = ask_fix(package, version)
                problem = problem_with_outcome(package, version, answer)
                answer["problem"] = problem or plain.problem_with(answer["python"], answer["requirements"])
                answers[package].append(answer)
                found = f"{answer['outcome']} in {answer['runs']} runs, {' '.join(answer['requirements'])}"
                print(f"{package} {version}: {found}: {answer['problem'] or 'right'}", flush=True)

    everything = [answer for package in packages for answer in answers[package]]
    rows = [table_row(package, answers[package]) for package in packages] + [table_row("All", everything)]
    print(f"\n{tabulate(rows, headers='keys', tablefmt='github', disable_numparse=True)}")
    sys.exit(any(answer["problem"] for answer in everything))


if __name__ == "__main__":
    main()
