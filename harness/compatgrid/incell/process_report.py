"""Loaded by every Python process of a cell. As the process ends, it notes what was raised and what was imported.

Until then it imports only what is built in, so a scenario runs as it would with no harness.
"""

import atexit
import faulthandler
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from compatgrid.incell.import_watch import after_import
else:
    from _compatgrid_import_watch import after_import

FOLDER = os.environ.get("COMPATGRID_REPORTS")
MOST_MESSAGE = 4000
MOST_CAUSES = 20
_exit, _open, _getpid = os._exit, open, os.getpid  # a test may leave these mocked


def describe(error: BaseException) -> "dict[str, object]":
    importing = any(name != "__main__" and top for name, _, top in frames(error))
    return {
        "type": type(error).__name__,
        "message": message_of(error),
        "phase": "import" if importing or isinstance(error, ImportError) else "run",
        "is_skip": any(kind.__name__ == "SkipTest" for kind in type(error).__mro__),
        "is_os_error": isinstance(error, OSError),
        "causes": causes(error),
    }


def message_of(error: BaseException) -> str:
    try:
        return "".join(str(error)[:MOST_MESSAGE])  # a plain str, whatever subclass it was
    except Exception:
        return "<the exception's message cannot be printed>"


def causes(error: "Any") -> "list[str]":
    """The exceptions behind it, as a traceback would show them, with the deepest last."""
    found: "list[str]" = []
    while len(found) < MOST_CAUSES:
        if type(error).__name__ == "CalledProcessError" and error.stderr:
            said = error.stderr.decode(errors="replace") if isinstance(error.stderr, bytes) else error.stderr
            return [*found, str(said).strip().rpartition("\n")[2][:MOST_MESSAGE]]
        members = error.exceptions if type(error).__name__.endswith("ExceptionGroup") else []
        behind = [*members, error.__cause__, None if error.__suppress_context__ else error.__context__]
        error = next((other for other in behind if isinstance(other, BaseException)), None)
        if error is None or type(error).__name__.endswith("RemoteTraceback"):  # that only repeats the same error
            break
        found.append(f"{type(error).__name__}: {message_of(error)}")
    return found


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


def cuda_releases(loaded: "list[str]") -> "list[str]":
    """Those of the CUDA runtimes and kernel compilers that are loaded. Each is asked, since file names mislead."""
    if os.environ.get("COMPATGRID_DEVICE") not in ("cuda", "stub"):
        return []
    found = []
    for path in loaded:
        name = os.path.basename(path)
        if not name.startswith(("libcudart", "libnvrtc")):
            continue
        import ctypes

        major, minor = ctypes.c_int(), ctypes.c_int()
        try:
            library = ctypes.CDLL(path, os.RTLD_NOLOAD)
            if name.startswith("libnvrtc"):
                library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
            else:
                library.cudaRuntimeGetVersion(ctypes.byref(major))  # 13020 for 13.2
                major.value, minor.value = divmod(major.value // 10, 100)
        except (OSError, AttributeError):  # such as NVRTC's builtins
            continue
        if major.value:
            found.append(f"{major.value}.{minor.value}")
    return found


def libraries() -> "list[str]":
    try:
        with _open("/proc/self/maps", errors="replace") as stream:
            return sorted({line.split(None, 5)[-1].strip() for line in stream if ".so" in line})
    except OSError:
        return []


def write_report() -> None:
    try:
        error = getattr(sys, "last_exc", getattr(sys, "last_value", None))
        failed = {name: file for name, file, _ in frames(error)} if error is not None else {}  # gone from sys.modules
        loaded = libraries()
        report = {
            "error": None if error is None else describe(error),
            "modules": {**failed, **modules()},
            "strays": getattr(sys.modules.get("_compatgrid_checkout_guard"), "strays", {}),
            "libraries": loaded,
            "used_gpu": used_gpu(),
            "enabled_gil": "t" in sys.abiflags and getattr(sys, "_is_gil_enabled", bool)(),
            "cuda": cuda_releases(loaded),
        }
        with _open(f"{FOLDER}/process-{_getpid()}", "wb") as stream:
            stream.write(marshal.dumps(report))
    except Exception:
        pass  # the runner notices that there is no report


def exit_now(status: int) -> None:
    write_report()
    _exit(status)


def watch(module: "Any") -> None:
    """Has suite_report.py watch a test runner. That stays out of sys.modules, where a test could see it."""
    helper: "dict[str, Any]" = {"__name__": "_compatgrid_suite_report"}
    with _open(f"{SITE}/_compatgrid_suite_report.py", "rb") as stream:
        exec(compile(stream.read(), stream.name, "exec"), helper)
    helper["watch"](module, FOLDER, message_of)


SITE = os.path.dirname(os.path.abspath(__file__))

if FOLDER:
    atexit.register(write_report)
    # os._exit skips atexit, and `_pytest.main` is private. tests/incell/test_private_hooks.py watches both.
    os._exit = exit_now  # type: ignore[assignment]
    after_import(("unittest.runner", "_pytest.main", "doctest"), watch)
    if sys.stderr:
        faulthandler.enable()
    if os.environ.get("PYTHONUNBUFFERED") == "compatgrid":  # it keeps the log in order, and is not for children
        del os.environ["PYTHONUNBUFFERED"]
