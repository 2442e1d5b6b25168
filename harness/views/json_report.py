"""Cells as JSON. report.schema.json describes it."""

from collections.abc import Iterable
from typing import Any

from harness.records.record import FORMAT_VERSION, Record


def cells_json(records: Iterable[Record]) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, "cells": [record.to_json() for record in records]}
