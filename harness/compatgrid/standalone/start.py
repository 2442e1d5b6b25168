"""The `__main__` of a survey or a bundle. Any Python 3 must be able to read it."""

import importlib
import sys
import zipfile


def is_intact(path: str) -> bool:
    """Python itself would import damaged code from a zip without a word."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:
        return False


if __name__ == "__main__":
    if sys.hexversion < 0x03080000 or sys.platform != "linux":
        print(sys.argv[0] + ": this needs Linux, and Python 3.8 or later", file=sys.stderr)
        sys.exit(2)
    if not is_intact(sys.argv[0]):
        print(sys.argv[0] + ": this file is damaged; copy it again, or pack it again", file=sys.stderr)
        sys.exit(2)
    program = "bundle" if "manifest.json" in zipfile.ZipFile(sys.argv[0]).namelist() else "survey"
    sys.exit(importlib.import_module("compatgrid.standalone." + program).main())
