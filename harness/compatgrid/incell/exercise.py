"""One operation on the GPU in torch or in cupy. Test suites skip silently where these are broken."""

import sys
from importlib import import_module

name = sys.argv[1]
library = import_module(name)
options = {"device": "cuda"} if name == "torch" else {}  # cupy has no other device
numbers = library.arange(4, dtype=library.float32, **options)
total = float((numbers * numbers).sum())
if total != 14:
    raise ArithmeticError(f"{name} on the GPU makes 0 + 1 + 4 + 9 come to {total}")
