"""The JSON Schema of a matrix file, for editors. They type scalars (3.10 is a number), which the loader does not."""

import ast
import inspect
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from compatgrid.matrix import sections
from compatgrid.matrix.values import DEVICES
from compatgrid.model import settings
from compatgrid.model.axes import STEPS
from compatgrid.model.servers import SERVERS

SCHEMA = Path(__file__).with_name("matrix.schema.json")
Schema = dict[str, Any]

SCALAR = {"type": ["string", "number", "boolean"]}
RANGE = {
    "type": "object",
    "properties": {
        "range": SCALAR | {"description": "Bounds, such as '>=1.21,<2'."},
        "each": {"enum": list(STEPS), "description": "Take every release, or the newest of each minor or major."},
    },
    "required": ["range"],
    "additionalProperties": False,
}


VALUE = {"anyOf": [SCALAR, RANGE]}


def matrix_schema() -> str:
    """Returns the text of matrix.schema.json."""
    schema = sections.MatrixFile.model_json_schema()
    _add_descriptions(schema)
    schema = _as_typed(schema)

    schema["anyOf"] = [{"required": ["scenarios"]}, {"required": ["downstream"]}]
    schema["properties"]["scenarios"] |= {"type": "object", "minProperties": 1}
    schema["properties"]["version"] |= {"enum": [1, "1"]}
    del schema["properties"]["version"]["const"]
    for section in schema["$defs"].values():
        _describe_free_keys(section.get("properties", {}))

    # Draft 7, which most editors know, says `definitions` for `$defs`.
    selector = {"type": ["object", "null"], "additionalProperties": _many(SCALAR)}
    schema["definitions"] = schema.pop("$defs") | {"Axes": _axes_schema(), "Selector": selector}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "compatgrid matrix file, version 1"}
    return json.dumps(head | schema, indent=1).replace("#/$defs/", "#/definitions/") + "\n"


def _add_descriptions(schema: Schema) -> None:
    models = schema["$defs"] | {"MatrixFile": schema}
    for name, section in models.items():
        if "properties" in section:
            model = getattr(sections, name, None) or getattr(settings, name)
            for key, text in _descriptions(model).items():
                section["properties"][key]["description"] = text


def _axes_schema() -> Schema:
    def axis(value: Schema, description: str) -> Schema:
        return _many(value) | {"description": description}

    return {
        "type": "object",
        "properties": {
            "python": axis(VALUE, "3.9 is the newest 3.9, and 3.12.4 exactly that. Also 3.14t, latest or system."),
            "device": axis({"enum": list(DEVICES)}, "stub has CUDA's libraries, and no GPU."),
            "cuda": axis(SCALAR, "The CUDA toolkit, such as 12.6."),
            "base_image": axis(SCALAR, "Docker's starting point: one cell for each image."),
            "torch_backend": axis(SCALAR, "PyTorch's own builds: cpu, one such as cu126, auto, or none for PyPI's."),
        },
        "patternProperties": {"^conda/": axis(VALUE, "A conda-forge package: 6.1.1, 6.*, 6.0..7.1, latest or none.")},
        "additionalProperties": axis(
            VALUE, "1.2.3, 1.2.*, 1.2..2.0, latest, oldest, pre, none, installed, git+URL@ref, a URL or a path."
        ),
    }


def _describe_free_keys(properties: dict[str, Schema]) -> None:
    """Gives a shape to the keys whose models do not say what may be written, such as those that `load` reads."""
    shapes: dict[str, Schema] = {
        "matrix": _link("Axes"),
        "include": _many(_link("Axes")),
        "exclude": _many(_link("Selector")),
        "where": _link("Selector"),
        "services": {"anyOf": [_many({"enum": list(SERVERS)}), _link("Services")]},
        "timeout": SCALAR,
        "memory": SCALAR,
        "as_of": {"examples": ["today", "release"], "not": {"type": ["array", "object"]}},  # parsers differ on dates
    }
    for key in shapes.keys() & properties.keys():
        properties[key] = shapes[key] | {"description": properties[key]["description"]}


def _descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Returns the docstring under each field. Pydantic can read them too, but then does as every command starts."""
    nodes: list[ast.AST] = []
    for base in model.__mro__:
        if base.__module__.startswith("compatgrid."):
            nodes += ast.walk(ast.parse(inspect.getsource(base)))
    descriptions = {}
    for field, text in pairwise(nodes):
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
            name = ast.unparse(field.target)
            descriptions[model.model_fields[name].alias or name] = ast.literal_eval(text.value)
    return descriptions


def _link(name: str) -> Schema:
    return {"allOf": [{"$ref": f"#/$defs/{name}"}]}  # in draft 7, a description beside $ref is lost


def _many(item: Schema) -> Schema:
    """Allows a list of such items, or one alone."""
    return {"anyOf": [item, {"type": ["array", "null"], "items": item}]}


def _as_typed(node: Schema) -> Schema:
    """Widens pydantic's schema to what people may write: a number for text, one value for a list, an empty key."""
    node = {key: value for key, value in node.items() if key != "title" and value is not None}
    notes = {key: node.pop(key) for key in ("description", "default") if key in node}
    for key in {"$defs", "properties"} & node.keys():
        node[key] = {name: _as_typed(inner) for name, inner in node[key].items()}
    if isinstance(node.get("additionalProperties"), dict):
        node["additionalProperties"] = _as_typed(node["additionalProperties"])
    if "$ref" in node:
        node = {"allOf": [node]}
    if "anyOf" in node:  # an optional value, which is absent and never null
        node = _as_typed(node["anyOf"][0])
    elif node.get("type") == "array":
        node = _many(_as_typed(node["items"]))
    elif node.get("type") == "string" and "enum" not in node:
        node |= SCALAR
    elif node.get("type") == "boolean":
        node = {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}
    elif node.get("type") == "object" and not {"required", "minProperties"} & node.keys():
        node["type"] = ["object", "null"]
    if "properties" in node:
        node["properties"]["<<"] = {"description": "Merges in the keys of another mapping."}
    return node | notes


if __name__ == "__main__":
    SCHEMA.write_text(matrix_schema(), encoding="utf-8")
