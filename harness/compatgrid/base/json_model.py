"""The base class of what each command prints with `--json`."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from compatgrid.base.text import dumps


class JsonModel(BaseModel):
    """A command's JSON, or a part of it. Reading ignores unknown fields, since a later release may add some."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_text(self, **options: Any) -> str:
        """Returns the JSON, on one line unless the options of `json.dumps` say otherwise."""
        # pydantic's own writer refuses text that is not valid Unicode, and a scenario may print such text.
        return dumps(self.model_dump(by_alias=True), **options)
