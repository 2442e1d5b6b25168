"""For tests that act while a run is under way."""

import json
import time


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def recorded(cli):
    lines = (line for path in cli.folder.glob("results/**/*.jsonl") for line in path.read_text().splitlines(True))
    return [json.loads(line) for line in lines if line.endswith("\n")]
