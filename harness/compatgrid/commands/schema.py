"""`compatgrid schema`."""

from compatgrid.matrix.json_schema import SCHEMA


def command() -> None:
    """Print the JSON Schema of a matrix file, for editors.

    \b
    Examples:
      compatgrid schema > matrix.schema.json
    """
    print(SCHEMA.read_text(encoding="utf-8"), end="")
