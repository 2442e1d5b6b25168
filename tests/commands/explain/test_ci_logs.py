"""Nothing that `explain` prints is a command to a CI log, and what it prints keeps its meaning."""

import ast
import re

import yaml

from tests.support.scripts import run_matrix

TEXT = "boom ##[error]a ###vso[task.complete]b \\##[c] 'd' \"e\""
ADVICE = "one\n\n::error::two ##[group]"


def test_every_format(cli, index):
    index.add("lib", "1.0")
    index.add("lib", "2.0", code=f"raise ValueError({TEXT!r})")
    known = {"::stop-commands::##[x]": {"match": TEXT, "workaround": ADVICE}}
    run_matrix(cli, {"s": {"code": "import lib", "matrix": {"lib": ["1.0", "2.0"]}}}, known=known)
    forms = ("text", "known", "constraints", "warning")
    said = {form: cli("explain", "--offline", "--format", form) for form in forms} | {
        "json": cli("explain", "--offline", "--json")
    }
    for form, result in said.items():
        assert "stop-commands" in result.out or "boom" in result.out, form
        assert not re.search(r"(?m)^\s*::|##\w*\[", result.out + result.err), form
    ((name, entry),) = yaml.safe_load(said["known"].out)["known"].items()
    assert (name in known, entry["match"], entry["workaround"]) == (True, TEXT, ADVICE)
    texts = [str(node.value) for node in ast.walk(ast.parse(said["warning"].out)) if isinstance(node, ast.Constant)]
    assert any(TEXT in text and ADVICE in text for text in texts)
