"""Tells the variables of a job that bear on its tests from those that only serve the workflow."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from compatgrid.commands.init.github.expressions import as_text
from compatgrid.commands.init.github.job_runs import JobRun
from compatgrid.commands.init.stated.carrying import OWN_VARIABLES
from compatgrid.commands.init.stated.program_calls import UNKNOWN
from compatgrid.project.file_contents import optional_text
from compatgrid.project.trees import project_files

FOR_THE_LOG = re.compile(
    r"(FORCE|NO|PY|CLI)_?COLORS?(_FORCE)?|PYTHONUNBUFFERED|(POETRY|PDM|HATCH|GITHUB|CODECOV)_.*|[NT]OX.*"
)
NAMES_PYTHON = re.compile(r"(?<![\d.])3\.\d\d?(?![\d.])")
# Python and common libraries read these, so the project's own code need not name them.
READ_BY_OTHERS = re.compile(
    r"PYTHON[A-Z]+|PYTHON_GIL|PG[A-Z]+|(DJANGO_SETTINGS|PYTEST|AWS|QT|LC|SQLALCHEMY|HYPOTHESIS|FLASK)_.*"
    r"|(DATABASE|REDIS|CACHE)_URL|TZ|LANG|MPLBACKEND|\w+_NUM_THREADS"
)


class VariableFilter:
    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def _quoted_words(self) -> set[str]:
        """The words that the project's code has in quotes, as it has the name of a variable that it reads."""
        words: set[str] = set()
        for path in project_files(self._root, ()):
            if path.suffix == ".py" and path.is_file():
                words.update(re.findall(r"""['"]([A-Za-z_]\w*)(?=['"])""", optional_text(path)))
        return words

    def is_read(self, name: str) -> bool:
        """Whether the project's code or a common library is known to read the variable."""
        if FOR_THE_LOG.fullmatch(name) or OWN_VARIABLES.fullmatch(name):
            return False
        return bool(READ_BY_OTHERS.fullmatch(name)) or name in self._quoted_words

    def for_tests(self, variables: Mapping[str, str], job: JobRun) -> dict[str, str]:
        """Drops the variables for the log, and those that only label a report with the job's Python or system."""
        labels = ["Linux", "ubuntu", UNKNOWN]
        labels += [as_text(value) for value in job.values.values() if re.match(r"\d+\.\d", as_text(value))]
        kept = {}
        for name, value in variables.items():
            is_label = NAMES_PYTHON.search(value) or any(label in value for label in labels)
            if not (is_label or FOR_THE_LOG.fullmatch(name)) or self.is_read(name):
                kept[name] = value
        return kept
