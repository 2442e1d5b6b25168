"""The Python API of compatgrid. Its code lives in the package `harness`, which offers the same names."""

import harness

TYPE_CHECKING = False
__all__ = ["CompatgridError", "load", "report", "run"]

if TYPE_CHECKING:
    from harness.api import CompatgridError, load, report, run
else:
    __getattr__, __dir__ = harness.__getattr__, harness.__dir__
