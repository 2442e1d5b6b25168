"""The schema, against files as an editor's parser types them."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from compatgrid.matrix.json_schema import SCHEMA, matrix_schema
from tests.matrix.files import Files, one

ROOT = Path(__file__).parents[2]
VALIDATOR = Draft7Validator(json.loads(SCHEMA.read_text()))


def complaints(text):
    """To an editor, 3.10 is a number, and a date is either a date or text."""
    typed = yaml.safe_load(text)
    return [*VALIDATOR.iter_errors(typed), *VALIDATOR.iter_errors(json.loads(json.dumps(typed, default=str)))]


def test_the_shipped_schema_is_fresh_and_described():
    assert SCHEMA.read_text() == matrix_schema(), "run `python -m compatgrid.matrix.json_schema`"
    Draft7Validator.check_schema(schema := VALIDATOR.schema)
    for section in (schema, *schema["definitions"].values()):
        assert all(key.get("description") for key in section.get("properties", {}).values())


def test_the_command_prints_it(cli):
    assert cli("schema").out == SCHEMA.read_text()


def test_our_own_matrix_and_the_manual_s_pass():
    examples = re.findall(r"```yaml\n(version: 1.*?)```", (ROOT / "docs/matrix.md").read_text(), re.DOTALL)
    assert examples
    for text in ((ROOT / "matrix.yaml").read_text(), *examples):
        assert complaints(text) == []


@pytest.mark.parametrize(
    "text",
    [
        one("matrix: {python: [3.10, 3.12.4], cuda: 12.6, a: [2, 1.*, {range: '>1', each: minor}], env.A: [on, 1]}"),
        one("as_of: 2022-08-10\ntimeout: 5m\nmemory: 2G\nrepeat: 2\nnetwork: true\nexpect: pass\nwith: a"),
        one("timeout: 1.5\nsetup: [sleep, 1]\nenv: {A: 1, B: true}\nindexes: {a: 'https://example.test'}"),
        one("matrix: {a: 1}\nexclude: {a: [1.5, '<1'], reason: why}\ninclude: {a: 2}\nblocks: {profiles: 2024}"),
        one("exclude:\nenv:", "defaults:\nknown:"),
        one("<<: {timeout: 1}", "known: {k: {match: 404, where: {python: 3.9}, scenarios: s}}"),
    ],
)
def test_what_loads_passes(tmp_path, text):
    assert Files(tmp_path).load(text).blocks
    assert complaints(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "version: 1",
        one("").replace("version: 1", "version: 2"),
        one("timout: 5"),
        one("expect: [green]"),
        one("repeat: 0"),
        one("network: maybe"),
        one("matrix: [a]"),
        one("matrix: {device: gpu}"),
        one("matrix: {a: {range: '>1', each: patch}}"),
        one("blocks: [{script: a.py}]"),
        one("", "defaults: {matrix: {}}"),
        one("", "known: {k: {eror: E}}"),
    ],
)
def test_what_is_refused_is_underlined(tmp_path, text):
    assert Files(tmp_path).problems(text)
    assert complaints(text)
