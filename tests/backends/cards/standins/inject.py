"""What NVIDIA's toolkit does, by each route: it gives a container nvidia-smi and the cards that it asked for.

Called as `inject.py MACHINE ROUTE ...`. It also leaves the route's name in the container, for the scenario to find.
"""

import json
import os
import shutil
import sys
from pathlib import Path

machine, route, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]


def inject(bundle, wanted=None):
    config = json.loads((bundle / "config.json").read_text())
    env = dict(item.split("=", 1) for item in config["process"]["env"])
    wanted = (wanted or env.get("NVIDIA_VISIBLE_DEVICES") or "void").split(",")
    if wanted == ["void"] or (machine / "ignores").exists():
        return
    if (machine / "refuses").exists():
        sys.exit((machine / "refuses").read_text())
    folder = bundle / config["root"]["path"] / "usr/local/bin"
    shutil.copy(machine / "nvidia-smi", folder)
    cards = (machine / "cards").read_text().splitlines(keepends=True)
    (folder / "cards").write_text("".join(card for card in cards if {"all", *card.split(",")[:2]} & set(wanted)))
    (folder / "route").write_text(route)


if route == "runtime":
    if "create" in arguments:
        inject(Path(arguments[arguments.index("--bundle") + 1]))
    os.execvp("runc", ["runc", *arguments])
inject(Path(json.load(sys.stdin)["bundle"]), arguments[0] if route == "cdi" else None)
