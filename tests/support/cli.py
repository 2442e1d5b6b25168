"""Runs the real command in a folder of its own."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.support.forking import FORKS, forked_command, read_at_start

INDEX_VARIABLES = (
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def cells(self):
        return self.json["cells"]

    @property
    def cell(self):
        (only,) = self.cells
        return only

    def by(self, key, field="status"):
        """{an axis's value, or the scenario: that cell's field}"""
        return {cell["axes"].get(key, cell.get(key)): cell[field] if field else cell for cell in self.cells}


class Cli:
    """Cells run locally unless a test says --backend docker."""

    def __init__(self, folder: Path, cache: Path, index_url: str):
        self.folder, self.cache = folder, cache
        inherited = {
            k: v for k, v in os.environ.items() if k not in INDEX_VARIABLES and not k.startswith("COMPATGRID_")
        }
        kept = {k: v for k, v in os.environ.items() if k in ("COMPATGRID_CHANNEL", "COMPATGRID_DOCKER_NETWORK")}
        self.env = inherited | kept | {"UV_DEFAULT_INDEX": index_url, "COMPATGRID_BACKEND": "local", "COLUMNS": "120"}

    def __call__(self, *arguments, stdin="", **options) -> Result:
        """It is forked, to save time, unless the test has a say in how the process starts."""
        forks = FORKS and options.keys() <= {"env", "cwd"}
        process = self.start(*arguments, stdin=subprocess.PIPE, forks=forks, **options)
        return self.finish(process, stdin)

    def start(self, *arguments, env=None, cwd=None, prefix=(), forks=False, **options):
        """In `env`, None unsets a variable."""
        merged = self.env | {"COMPATGRID_CACHE": str(self.cache)} | (env or {})
        merged = {name: str(value) for name, value in merged.items() if value is not None}
        forks = forks and read_at_start(merged) == read_at_start(os.environ)
        command = forked_command(read_at_start(merged)) if forks else [sys.executable, "-P", "-m", "compatgrid"]
        return subprocess.Popen(
            [*prefix, *command, *map(str, arguments)],
            cwd=cwd or self.folder,
            env=merged,
            **{
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "text": True,
                **options,
            },
        )

    def finish(self, process, stdin=None) -> Result:
        try:
            out, err = process.communicate(stdin, timeout=600)
        finally:
            process.kill()
        assert 'File "' + str(Path(__file__).parents[2] / "harness") not in err, f"a traceback of ours:\n{err}"
        return Result(process.returncode, out, err)

    def write(self, name, text) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def add_public_index(self):
        """Real packages too. The local index still comes first."""
        self.env["UV_INDEX"] = self.env.pop("UV_DEFAULT_INDEX")
        self.env |= {
            name: os.environ[name]
            for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
            if name in os.environ
        }
