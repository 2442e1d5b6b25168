"""A host with GPUs that are not there, and the matrix files that tests run on it."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

STANDINS = Path(__file__).parent / "standins"
T4, V100, A100 = ("Tesla T4", "7.5"), ("Tesla V100-SXM2-16GB", "7.0"), ("NVIDIA A100-SXM4-40GB", "8.0")
H100 = ("NVIDIA H100 80GB HBM3", "9.0")
WORK = "import torch\ntorch.arange(4, device='cuda')\n"


def uuid(number):
    """A card's lock holds for the whole host, so each test process has cards of its own."""
    return f"GPU-{number}000-{os.getpid()}"


class Machine:
    def __init__(self, folder):
        self.folder = folder
        shutil.copy(STANDINS / "nvidia-smi", folder)
        self.has(T4, T4)

    def has(self, *cards, driver="550.54.15", free=()):
        """Each has 16000 MiB, nearly all free unless `free` says otherwise."""
        for name in ("says", "old", "refuses", "ignores"):
            (self.folder / name).unlink(missing_ok=True)
        memory = [*free, *[15800] * len(cards)]
        rows = (f"{n},{uuid(n)},{name},{cc},{driver},16000,{memory[n]}\n" for n, (name, cc) in enumerate(cards))
        self.set("cards", "".join(rows))

    def set(self, name, text=""):
        (self.folder / name).write_text(text)

    def injector(self, route, path):
        command = shlex.join([sys.executable, "-IS", str(STANDINS / "inject.py"), str(self.folder), route])
        path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o755)
        return str(path)


def write_matrix(cli, **scenarios):
    """Each scenario is its code, and then its axes and settings. Unless they differ, it is on cuda, with torch."""
    entries = {}
    for name, (code, axes, *settings) in scenarios.items():
        cli.write(f"scenarios/{name}.py", code)
        matrix = {"python": ["3.11"], "device": ["cuda"], "torch": ["2.5.0"], **axes}
        entries[name] = {"matrix": {axis: values for axis, values in matrix.items() if values}, **dict(*settings)}
    cli.write("matrix.yaml", json.dumps({"version": 1, "scenarios": entries}))
