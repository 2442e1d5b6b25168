"""Loaded by every Python process of a cell. As the process ends, it notes what was raised and what was imported.

Until then it imports only what is built in, so a scenario runs as it would with no harness.
Run as a script, it runs another script and reports on that.
"""

import atexit
import faulthandler
import marshal
import os
import sys

FOLDER = os.environ.get("COMPATGRID_REPORTS")
MOST_MESSAGE = 4000
_exit, _open = os._exit, open


def failure(error: BaseException) -> "dict[str, object]":
    try:
        message = str(error)
    except Exception:
        message = "<the exception's message cannot be printed>"
    importing = any(name != "__main__" and top for name, _, top in frames(error))
    return {
        "type": type(error).__name__,
        "message": "".join(message[:MOST_MESSAGE]),  # a plain str, whatever subclass it was
        "phase": "import" if importing or isinstance(error, ImportError) else "run",
        "is_skip": any(kind.__name__ == "SkipTest" for kind in type(error).__mro__),
    }


def frames(error: BaseException) -> "list[tuple[str, str, bool]]":
    """Each frame's module and file, and whether that module's own body was running."""
    found, trace = [], error.__traceback__
    while trace:
        frame, trace = trace.tb_frame, trace.tb_next
        name, file = frame.f_globals.get("__name__"), frame.f_globals.get("__file__")
        if type(name) is str and type(file) is str:
            found.append((name, file, frame.f_code.co_name == "<module>"))
    return found


def modules() -> "dict[str, str]":
    found = {}
    for name, module in list(sys.modules.items()):
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")  # wakes no lazy module
        except AttributeError:
            continue
        if type(name) is str and type(file) is str:
            found[name] = file
    return found


def used_gpu() -> bool:
    """Asking whether there is a GPU loads the driver, but only work on it makes a context."""
    if os.environ.get("COMPATGRID_DEVICE") != "cuda":
        return False
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    flags, active, current = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    driver.cuCtxGetCurrent(ctypes.byref(current))
    return bool(active.value or current.value)


def write_report() -> None:
    try:
        error = getattr(sys, "last_exc", getattr(sys, "last_value", None))
        failed = {name: file for name, file, _ in frames(error)} if error is not None else {}  # gone from sys.modules
        report = {
            "error": None if error is None else failure(error),
            "modules": {**failed, **modules()},
            "used_gpu": used_gpu(),
        }
        with _open(f"{FOLDER}/{os.getpid()}", "wb") as stream:
            stream.write(marshal.dumps(report))
    except Exception:
        pass  # the runner notices that there is no report


def exit_now(status: int) -> None:
    write_report()
    _exit(status)


if FOLDER:
    atexit.register(write_report)
    os._exit = exit_now  # type: ignore[assignment]
    if sys.stderr:
        faulthandler.enable()

if __name__ == "__main__":
    import runpy

    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
