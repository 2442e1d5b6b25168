"""Runs commands, and holds their exit codes and standard output against the files in `expected/`."""

import json
import os
import shlex
import shutil
from pathlib import Path

from tests.golden.comparison import json_differences, text_differences
from tests.golden.placeholders import FreshPlaceholders, Placeholders

EXPECTED = Path(__file__).with_name("expected")
REWRITE = os.environ.get("COMPATGRID_TEST_REWRITE_GOLDEN") == "1"
WIDTH = 160


class Golden:
    """The golden files of one test. It goes on after a difference, and reports them all when its `with` block ends."""

    def __init__(self, cli, index, folder, *, stored=False):
        self.cli = cli
        self.folder = EXPECTED / folder
        self.problems = []
        self.used = set()
        places = {str(cli.folder): "<project>", str(cli.folder.parent): "<tmp>", str(cli.cache): "<cache>"}
        places[index.root] = "<index>"
        self.placeholders = Placeholders(places) if stored else FreshPlaceholders(places)
        # An address at which no engine answers, so that the host's Docker is neither seen nor touched.
        cli.env["DOCKER_HOST"] = f"unix://{cli.folder.parent}/no-docker"
        cli.env["TZ"] = "UTC"
        for name in ("FORCE_COLOR", "GITHUB_ACTIONS", "CI"):
            cli.env.pop(name, None)

    def __enter__(self):
        if REWRITE:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
        return self

    def __exit__(self, error_type, error, traceback):
        if error is None:
            for path in sorted(set(self.folder.iterdir()) - self.used):
                self.problems.append(f"no command is compared with {path.name}")
        if self.problems:
            raise AssertionError("\n".join(self.problems))

    def json(self, name, command, narrow=None):
        """Pins a command that prints JSON, and returns that. `narrow` leaves out what only this command varies in."""
        result = self.cli(*shlex.split(command))
        assert result.out, f"`compatgrid {command}` printed nothing, and exited with {result.code}:\n{result.err}"
        output = narrow(result.json) if narrow else result.json
        actual = {
            "command": f"compatgrid {command}",
            "exit_code": result.code,
            "output": self.placeholders.json(output),
        }
        expected = self._expected(f"{name}.json", _readable(actual) + "\n")
        self._note(command, f"{name}.json", json_differences(json.loads(expected), actual))
        return result.json

    def text(self, name, command):
        result = self.cli(*shlex.split(command))
        actual = f"$ compatgrid {command}  # exits with {result.code}\n{self.placeholders.text(result.out)}"
        expected = self._expected(f"{name}.txt", actual)
        self._note(command, f"{name}.txt", text_differences(expected, actual))

    def _expected(self, filename, rewritten):
        path = self.folder / filename
        self.used.add(path)
        if REWRITE:
            path.write_text(rewritten, encoding="utf-8")
        return path.read_text(encoding="utf-8")

    def _note(self, command, filename, differences):
        for difference in differences:
            self.problems.append(f"`compatgrid {command}` ({self.folder.name}/{filename}): {difference}")


def _readable(value, indent=""):
    """JSON in which whatever fits on a line takes one line."""
    line = json.dumps(value, ensure_ascii=False)
    if len(indent + line) <= WIDTH or not isinstance(value, dict | list):
        return line
    inner = indent + " "
    if isinstance(value, list):
        items = [inner + _readable(item, inner) for item in value]
        return "[\n" + ",\n".join(items) + f"\n{indent}]"
    fields = [f"{inner}{json.dumps(name)}: {_readable(item, inner)}" for name, item in value.items()]
    return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
