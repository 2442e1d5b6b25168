"""Evaluates the expressions of a workflow, as far as they can be known without a run."""

import json
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from compatgrid.commands.init.stated.program_calls import UNKNOWN

EXPRESSION = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
SYMBOL = re.compile(r"'(?:[^']|'')*'|-?\d[\d.]*|[A-Za-z_][\w-]*|&&|\|\||[=!<>]=|\S")
LITERALS = {"true": True, "false": False, "null": None}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def filled(value: Any, contexts: Mapping[str, Any]) -> Any:
    """Fills in the expressions throughout a value. A text that is one expression becomes whatever that gives."""
    if isinstance(value, dict):
        return {key: filled(inner, contexts) for key, inner in value.items()}
    if isinstance(value, list):
        return [filled(inner, contexts) for inner in value]
    if not isinstance(value, str):
        return value
    first = EXPRESSION.match(value.strip())
    if first and first[0] == value.strip():
        return _evaluate(first[1], contexts)
    return EXPRESSION.sub(lambda found: as_text(_evaluate(found[1], contexts)), value)


def holds(condition: Any, contexts: Mapping[str, Any]) -> bool | None:
    """Returns whether an `if` holds, or None if only a run can tell."""
    if isinstance(condition, str) and "${{" not in condition:
        return _truth(_evaluate(condition, contexts))
    return _truth(filled(condition, contexts))


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value)


def _evaluate(expression: str, contexts: Mapping[str, Any]) -> Any:
    try:
        return _Evaluation(expression, contexts).either()
    except (ValueError, IndexError, KeyError):
        return UNKNOWN


def _is_unknown(value: Any) -> bool:
    return isinstance(value, str) and UNKNOWN in value


def _truth(value: Any) -> bool | None:
    if _is_unknown(value):
        return None
    return isinstance(value, dict | list) or bool(value)


class _Evaluation:
    """Reads an expression from left to right. Each method takes the operators of one precedence."""

    def __init__(self, expression: str, contexts: Mapping[str, Any]) -> None:
        self._symbols = [*SYMBOL.findall(expression), ""]
        self._contexts = contexts

    def _takes(self, symbol: str) -> bool:
        if self._symbols[0] != symbol:
            return False
        self._symbols.pop(0)
        return True

    def either(self) -> Any:
        value = self._both()
        while self._takes("||"):
            other = self._both()
            if _truth(value) is False or (_truth(value) is None and other is True):
                value = other
        return value

    def _both(self) -> Any:
        value = self._comparison()
        while self._takes("&&"):
            other = self._comparison()
            if _truth(value) or (_truth(value) is None and other is False):
                value = other
        return value

    def _comparison(self) -> Any:
        value = self._operand()
        while self._symbols[0] in COMPARISONS:
            compare = COMPARISONS[self._symbols.pop(0)]
            other = self._operand()
            if _is_unknown(value) or _is_unknown(other):
                value = UNKNOWN
            elif isinstance(value, str) and isinstance(other, str):
                value = compare(value.lower(), other.lower())
            else:
                value = compare(_as_number(value), _as_number(other))
        return value

    def _operand(self) -> Any:
        if self._takes("!"):
            truth = _truth(self._operand())
            return UNKNOWN if truth is None else not truth
        value = self._atom()
        while True:
            if self._takes("."):
                value = _member(value, self._symbols.pop(0))
            elif self._takes("["):
                value = _member(value, self.either())
                self._takes("]")
            else:
                return value

    def _atom(self) -> Any:
        symbol = self._symbols.pop(0)
        if symbol == "(":
            value = self.either()
            self._takes(")")
            return value
        if symbol.startswith("'"):
            return symbol[1:-1].replace("''", "'")
        if re.match(r"-?\d", symbol):
            return json.loads(symbol)
        if symbol in LITERALS:
            return LITERALS[symbol]
        if not self._takes("("):
            return self._contexts.get(symbol.lower(), UNKNOWN)
        arguments = []
        while not self._takes(")"):
            arguments.append(self.either())
            self._takes(",")
        return _result_of(symbol.lower(), arguments)


def _member(value: Any, key: Any) -> Any:
    """A mapping that has the key UNKNOWN gives that value for every key that it lacks."""
    if _is_unknown(value) or _is_unknown(key) or key == "*":
        return UNKNOWN
    if isinstance(value, list) and isinstance(key, int) and key < len(value):
        return value[key]
    if not isinstance(value, Mapping):
        return None
    for name, member in value.items():
        if name.lower() == as_text(key).lower():
            return member
    return value.get(UNKNOWN)


def _as_number(value: Any) -> float:
    try:
        return float(value or 0)
    except (ValueError, TypeError):
        return math.nan


def _result_of(function: str, arguments: list[Any]) -> Any:
    if any(map(_is_unknown, arguments)):
        return UNKNOWN
    texts = [as_text(argument).lower() for argument in arguments]
    match function, arguments:
        case "contains", [list() as items, _]:
            return texts[1] in [as_text(item).lower() for item in items]
        case "contains", [_, _]:
            return texts[1] in texts[0]
        case "startswith", [_, _]:
            return texts[0].startswith(texts[1])
        case "endswith", [_, _]:
            return texts[0].endswith(texts[1])
        case "format", [str() as template, *values]:
            return template.format(*map(as_text, values))
        case "join", [list() as items, *separator]:
            return as_text(separator[0] if separator else ",").join(map(as_text, items))
        case "fromjson", [text]:
            return json.loads(as_text(text), parse_float=str)
    return {"success": True, "always": True, "failure": False, "cancelled": False}.get(function, UNKNOWN)
