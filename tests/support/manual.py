"""Follows a page of the manual as a reader would: saves its files, types its commands, and compares their output.

docs/architecture.md says how a page marks these, under "Examples in the manual".
"""

import os
import re
import subprocess
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from tests.support.forking import command_path

MARK = re.compile(r"<!--\s*(not run|slow|docker|file|shows|varies|setup)\b:?\s*(.*?)\s*-->", re.DOTALL)
FILE_NAME = re.compile(r"# ([\w./-]+\.\w+)\n")
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


@dataclass
class Step:
    """A shell script, with the exit code and the output that the page promises."""

    script: str
    output: str = ""
    marks: dict[str, str] = field(default_factory=dict)

    @property
    def exit_code(self) -> int:
        return int(found[1]) if (found := re.search(r"# exits with (\d+)", self.script)) else 0


def steps(page: str) -> list[Step]:
    found, marks = [], {}
    for token in MarkdownIt().parse(page):
        if token.type == "html_block":
            marks |= dict(MARK.findall(token.content))
            if "setup" in marks:
                found.append(Step(marks.pop("setup"), marks=dict(marks)))
        elif token.type == "fence":
            text = token.content
            named = FILE_NAME.match(text) if token.info != "console" else None
            if "shows" in marks:
                found.append(Step(f"cat {marks['shows']}", text, marks))
            elif name := marks.get("file") or (named and named[1]):
                found.append(Step(f"mkdir -p $(dirname {name}); cat > {name} <<'END_OF_FILE'\n{text}END_OF_FILE"))
            elif token.info == "console" and text.startswith("$ "):
                parts = COMMAND.split(text)[1:]
                found += [Step(script, output, marks) for script, output in zip(parts[::2], parts[1::2], strict=True)]
            elif token.info == "console":
                found.append(Step(text, marks=marks))
            elif token.info == "text" and found and "not run" not in marks:
                found[-1].output += text
                found[-1].marks = found[-1].marks | marks
            marks = {}
    return found


def missing_line(shown: str, printed: str, varies: str = "") -> str | None:
    """The first line shown that was not printed in its turn. Spaces and rules of dashes follow a table's width."""

    def squeeze(text):
        return " ".join(re.sub("-{3,}", "---", text).split())

    wildcards = "|".join(re.escape(text.strip()) for text in ["...", *varies.split(",")] if text.strip())
    rest = f" {squeeze(printed)} "
    for line in filter(None, map(squeeze, shown.splitlines())):
        pattern = ".*?".join(re.escape(part) for part in re.split(wildcards, line.removesuffix("...")))
        if not (found := re.search(rf"(?<= ){pattern}" + ("" if line.endswith("...") else "(?= )"), rest)):
            return line
        rest = rest[max(found.end() - 1, 0) :]
    return None


def follow(page: str, cli, skip=("not run",)) -> None:
    """Starts in an empty folder. `cd` and `export` last from one step to the next."""
    cli.add_public_index()
    del cli.env["UV_INDEX"]  # with the local index gone too, the cache keeps its locks from one test run to the next
    state = cli.folder.parent / "shell state"
    state.touch()
    path = f"{command_path()}{os.pathsep}{os.environ['PATH']}"
    env = cli.env | {"COMPATGRID_CACHE": str(cli.cache), "PATH": path, "STATE": str(state)}
    resume = """. "$STATE"; trap '{ export -p; printf "cd %q" "$PWD"; } > "$STATE"' EXIT"""
    for step in steps(page):
        if step.marks.keys() & skip:
            continue
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f"{resume}\n{step.script}"],
            cwd=cli.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        transcript = f"$ {step.script}\n{done.stdout}"
        print(transcript)  # `pytest -s` gives the output to paste into a page
        assert done.returncode == step.exit_code, transcript
        missing = missing_line(step.output, done.stdout, step.marks.get("varies", ""))
        assert missing is None, f"The page shows a line that was not printed:\n{missing}\n\n{transcript}"
