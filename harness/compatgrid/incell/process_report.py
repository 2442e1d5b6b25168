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
WORK = os.environ.get("COMPATGRID_WORK", "/nowhere")
SITE = os.path.dirname(os.path.abspath(__file__))
MOST_MESSAGE = 4000
MOST_CAUSES = 20

# The real functions, since a test may leave them mocked.
_exit = os._exit
_open = open
_getpid = os.getpid

# Each program that this process has started or looked up, with pytest's word on the test that was running, and
# whether a file of the working folder led to it.
sought: "set[tuple[str, str, bool]]" = set()


class ModuleFrame:
    """A frame of a traceback, whose code belongs to a module with a file."""

    def __init__(self, module: str, file: str, is_module_body: bool) -> None:
        self.module = module
        self.file = file
        self.is_module_body = is_module_body


def describe(error: BaseException) -> "dict[str, object]":
    """Returns the facts about an exception that the outcome holds."""
    was_importing = any(frame.is_module_body and frame.module != "__main__" for frame in frames(error))
    return {
        "type": type(error).__name__,
        "message": message_of(error),
        "phase": "import" if was_importing or isinstance(error, ImportError) else "run",
        "is_skip": any(kind.__name__ == "SkipTest" for kind in type(error).__mro__),
        "is_os_error": isinstance(error, OSError),
        "causes": causes(error),
    }


def message_of(error: BaseException) -> str:
    """Returns the start of an exception's message, even if its class is broken."""
    try:
        return "".join(str(error)[:MOST_MESSAGE])  # a plain str, whatever subclass it was
    except Exception:
        return "<the exception's message cannot be printed>"


def causes(error: "Any") -> "list[str]":
    """Returns the exceptions behind this one, as a traceback would show them, with the deepest last."""
    found: "list[str]" = []
    while len(found) < MOST_CAUSES:
        if type(error).__name__ == "CalledProcessError" and error.stderr:
            found.append(last_line(error.stderr))
            break
        error = direct_cause(error)
        if error is None or type(error).__name__.endswith("RemoteTraceback"):  # that only repeats the same error
            break
        found.append(f"{type(error).__name__}: {message_of(error)}")
    return found


def direct_cause(error: "Any") -> "BaseException | None":
    """Returns a group's first member, or else the exception that this one was raised from or during."""
    candidates = []
    if type(error).__name__.endswith("ExceptionGroup"):
        candidates.extend(error.exceptions)
    candidates.append(error.__cause__)
    if not error.__suppress_context__:
        candidates.append(error.__context__)
    for candidate in candidates:
        if isinstance(candidate, BaseException):
            return candidate
    return None


def last_line(output: object) -> str:
    if isinstance(output, bytes):
        output = output.decode(errors="replace")
    return str(output).strip().rpartition("\n")[2][:MOST_MESSAGE]


def frames(error: BaseException) -> "list[ModuleFrame]":
    """Returns the frames of an exception's traceback, outermost first."""
    found = []
    trace = error.__traceback__
    while trace:
        frame = trace.tb_frame
        module = frame.f_globals.get("__name__")
        file = frame.f_globals.get("__file__")
        if type(module) is str and type(file) is str:
            found.append(ModuleFrame(module, file, is_module_body=frame.f_code.co_name == "<module>"))
        trace = trace.tb_next
    return found


def modules(error: "BaseException | None") -> "dict[str, str]":
    """Returns the file of each module that was imported, by name."""
    found = {}
    if error is not None:  # a module whose import failed has gone from sys.modules
        for frame in frames(error):
            found[frame.module] = frame.file
    for name, module in list(sys.modules.items()):
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")  # wakes no lazy module
        except AttributeError:
            continue
        if type(name) is str and type(file) is str:
            found[name] = file
    return found


def watch_gpu(folder: str) -> "Any":
    """Starts to watch for work on the GPU, and returns the watch. Only a cuda cell pays for that."""
    if os.environ.get("COMPATGRID_DEVICE") != "cuda":
        return None
    try:
        watch = __import__("_compatgrid_gpu_watch").ContextWatch(folder)
    except (ImportError, AttributeError):  # this Python has no ctypes, or cannot load libraries
        return None
    watch.start()
    return watch


def cuda_releases(loaded: "list[str]") -> "list[str]":
    """Returns the releases of the CUDA runtimes and kernel compilers among these libraries."""
    if os.environ.get("COMPATGRID_DEVICE") not in ("cuda", "stub"):
        return []
    releases = []
    for path in loaded:
        if not os.path.basename(path).startswith(("libcudart", "libnvrtc")):
            continue
        try:
            major, minor = ask_for_release(path)
        except (OSError, AttributeError):  # such as NVRTC's builtins
            continue
        if major:
            releases.append(f"{major}.{minor}")
    return releases


def ask_for_release(path: str) -> "tuple[int, int]":
    """Asks a loaded CUDA library for its major and minor release, since file names mislead."""
    import ctypes

    library = ctypes.CDLL(path, os.RTLD_NOLOAD)
    if os.path.basename(path).startswith("libnvrtc"):
        major = ctypes.c_int()
        minor = ctypes.c_int()
        library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        return major.value, minor.value
    number = ctypes.c_int()
    library.cudaRuntimeGetVersion(ctypes.byref(number))  # 13020 for 13.2
    return divmod(number.value // 10, 100)


def libraries() -> "list[str]":
    """Returns the paths of the shared libraries that this process has loaded."""
    paths = set()
    try:
        with _open("/proc/self/maps", errors="replace") as stream:
            for line in stream:
                if ".so" in line:
                    paths.add(line.split(None, 5)[-1].strip())  # the path is the sixth field, and may hold spaces
    except OSError:
        return []
    return sorted(paths)


def enabled_gil() -> bool:
    """Whether this is a free-threaded Python that has turned its GIL on."""
    if "t" not in sys.abiflags:
        return False
    is_gil_enabled = getattr(sys, "_is_gil_enabled", None)
    return bool(is_gil_enabled and is_gil_enabled())


def write_report() -> None:
    """Writes this process's report, for evidence.py to read."""
    try:
        error = getattr(sys, "last_exc", getattr(sys, "last_value", None))  # the one that nothing caught
        if gpu_watch:
            gpu_watch.look()
        loaded = libraries()
        guard = sys.modules.get("_compatgrid_checkout_guard")
        report = {
            "error": None if error is None else describe(error),
            "modules": modules(error),
            "strays": getattr(guard, "strays", {}),
            "libraries": loaded,
            "enabled_gil": enabled_gil(),
            "cuda": cuda_releases(loaded),
            "sought": sorted(sought),
        }
        with _open(f"{FOLDER}/process-{_getpid()}", "wb") as stream:
            stream.write(marshal.dumps(report))
    except Exception:
        pass  # the runner notices that there is no report


def exit_now(status: int) -> None:
    """Takes the place of `os._exit`."""
    write_report()
    _exit(status)


def watch(module: "Any") -> None:
    """Has suite_report.py watch a test runner."""
    load_helper("suite_report")["watch"](module, FOLDER, message_of)


def watch_assertions(module: "Any") -> None:
    """Has assertions.py give pytest the code that the job's folder has, if the job shares any."""
    stored = os.path.normpath(SITE + "/../../../../job/rewritten")
    if os.path.isdir(stored):
        load_helper("assertions")["watch"](module, stored, FOLDER)


def load_helper(name: str) -> "dict[str, Any]":
    """Runs another of our modules, and returns its names. It stays out of sys.modules, where a test could see it."""
    helper: "dict[str, Any]" = {"__name__": f"_compatgrid_{name}"}
    with _open(f"{SITE}/_compatgrid_{name}.py", "rb") as stream:
        exec(compile(stream.read(), stream.name, "exec"), helper)
    return helper


def note_program(command: "Any") -> None:
    """Notes the program of a path, of a list of arguments or of a shell's line."""
    try:
        frame: "Any" = sys._getframe()
        is_own = False
        while frame:
            if frame.f_globals.get("__name__") == "ctypes.util":  # it tries a compiler for each library that it misses
                return
            is_own = is_own or frame.f_code.co_filename.startswith(WORK)
            frame = frame.f_back
        first = command[0] if isinstance(command, (list, tuple)) else command
        program = os.fsdecode(first).split()[0].rpartition("/")[2]
        sought.add((program, os.environ.get("PYTEST_CURRENT_TEST", ""), is_own))
    except Exception:
        pass  # the real function says what is wrong with it


def watch_programs(module: "Any") -> None:
    """Wraps the private functions behind `subprocess.Popen` and `shutil.which`, which tests do not inspect."""
    if module.__name__ == "subprocess":
        execute_child = module.Popen._execute_child

        def note_and_execute(popen: object, command: object, *arguments: object, **options: object) -> "Any":
            __tracebackhide__ = True
            note_program(command)
            return execute_child(popen, command, *arguments, **options)

        module.Popen._execute_child = note_and_execute
    elif hasattr(module, "_access_check"):  # from Python 3.8
        access_check = module._access_check

        def note_and_check(path: object, mode: int) -> "Any":
            note_program(path)
            return access_check(path, mode)

        module._access_check = note_and_check


if FOLDER:
    atexit.register(write_report)
    gpu_watch = watch_gpu(FOLDER)
    # os._exit skips atexit, and `_pytest.main` is private. tests/incell/test_private_hooks.py watches both.
    os._exit = exit_now  # type: ignore[assignment]
    after_import(("unittest.runner", "_pytest.main", "doctest"), watch)
    after_import(("_pytest.assertion.rewrite",), watch_assertions)
    after_import(("subprocess", "shutil"), watch_programs)
    if sys.stderr:
        faulthandler.enable()
    if os.environ.get("PYTHONUNBUFFERED") == "compatgrid":  # it keeps the log in order, and is not for children
        del os.environ["PYTHONUNBUFFERED"]
