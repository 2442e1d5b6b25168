"""Recognises a script that only defines tests. Run as a script, it would pass without checking anything."""

import ast
import re

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
TEST_NAME = re.compile(r"test(_|[A-Z0-9]|$)")


def uncalled_tests(script: str) -> "list[str]":
    """Returns the tests that a script defines, if it calls none of them and does nothing else."""
    try:
        with open(script, "rb") as stream:
            tree = ast.parse(stream.read())
    except (OSError, SyntaxError, ValueError):
        return []

    defined = set()
    tests = set()
    other_statements = []
    for statement in tree.body:
        if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            defined.add(statement.name)
            if _is_or_holds_test(statement):
                tests.add(statement.name)
        else:
            other_statements.append(statement)

    if any(isinstance(node, ast.Name) and node.id in tests for node in ast.walk(tree)):
        return []
    if any(_may_check_something(statement, defined) for statement in other_statements):
        return []
    return sorted(tests)


def _is_or_holds_test(definition: ast.stmt) -> bool:
    """Whether it is a test function, or a class with a test method."""
    candidates = definition.body if isinstance(definition, ast.ClassDef) else [definition]
    return any(isinstance(node, FUNCTIONS) and TEST_NAME.match(node.name) for node in candidates)


def _may_check_something(statement: ast.stmt, defined: "set[str]") -> bool:
    """Whether it asserts, calls something that the script defines, or could look that up by name."""
    callees = defined | {"globals", "locals", "vars", "dir"}
    for node in ast.walk(statement):
        if isinstance(node, ast.Assert):
            return True
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in callees:
            return True
    return False
