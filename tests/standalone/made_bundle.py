"""Real bundles for this Python, made without `pack` so that they take no time. The real runner starts their cells."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from unittest import mock

from compatgrid.backends.bundle.archive import PartWriter, write_program
from compatgrid.base.cache import Cache
from compatgrid.standalone.bundled_cells import CellLauncher
from compatgrid.standalone.outcomes_file import read_outcomes
from compatgrid.standalone.parts import Parts
from compatgrid.standalone.survey import survey
from compatgrid.store.store import INCELL

PYTHON = os.path.realpath(sys.executable)
PATH = f"{os.path.dirname(PYTHON)}:/usr/bin:/bin"


@cache
def surveyed():
    with mock.patch.dict(os.environ, PATH=PATH):
        return survey()


def launch(code="", **changes):
    """A cell that runs this code on the target's Python."""
    job = {
        "command": ["python", "-c", code],
        "only_tests": [],
        "is_script": False,
        "main_file": None,
        "is_build": False,
        "system": "python",
        "conda": False,
        "pass_env": changes.get("passed", []),
        "before": [],
        "env": {},
        "paths": {"PATH": ["cell/bin"]},
        "keep": [],
        "timeout": 300,
        "memory": None,
    }
    minor = ".".join(surveyed()["python"]["version"].split(".")[:2])
    return {
        "title": "a cell",
        "description": json.dumps(job),
        "runtime": None,
        "servers": {},
        "network": False,
        "wheels": [],
        "folders": {"job": "job"},
        "site": f"lib/python{minor}/site-packages",
        "is_script": False,
        "device": "cpu",
        "card": None,
        "card_limits": [],
        "apt": [],
        "repeat": 1,
        "is_reusable": True,
        "passed": [],
        "secrets": [],
        "passwords": [],
        "published": [],
        "runner_timeout": 360,
    } | changes


class MadeBundle:
    def __init__(self, folder, launches, **target):
        """`target` is what differs between this host and the one that the bundle is for."""
        self.folder = folder
        self.path = folder / "job.pyz"
        self.outcomes = folder / "outcomes.zip"
        with Cache(folder / "cache") as store:
            job = shutil.copytree(INCELL, store.scratch / "job", ignore=shutil.ignore_patterns("__*", "around"))
            (job / "work").mkdir()
            writer = PartWriter(store)
            writer.add("job", lambda: job)
            self._index = writer.index()
            cells = {name: {"launch": one} for name, one in launches.items()}
            manifest = {"target": surveyed() | target, "parts": self._index, "cells": cells}
            private = {name: {} for name in launches}
            write_program(self.path, writer.files(), json.dumps(manifest).encode(), json.dumps(private))

    def run(self, *arguments, **variables):
        env = {"PATH": PATH, "HOME": os.path.expanduser("~"), **variables}
        command = [PYTHON, self.path, *arguments]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def entries(self):
        return read_outcomes(self.outcomes)[1]

    def launcher(self):
        work = self.folder / "work"
        work.mkdir()
        return CellLauncher(Parts(self.path, self._index, work), work, 2, ())
