"""compatgrid: measure which package versions work together.

`load`, `run` and `report` are the Python API. They are imported when first used, so that importing this is instant.
"""

TYPE_CHECKING = False  # importing `typing` alone takes milliseconds
__all__ = ["CompatgridError", "load", "report", "run"]

if TYPE_CHECKING:
    from compatgrid.api import load, report, run
    from compatgrid.base.errors import CompatgridError
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'compatgrid' has no attribute {name!r}")
        from compatgrid import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
