"""Notes that this process has had a CUDA context. Asking for a GPU loads the driver, but only work on it makes one.

Every Python process of a cuda cell imports this. A look at its exit would miss a process that has released its
context or is killed, so a thread looks until it has seen one.
"""

import _thread  # unlike those of `threading`, its threads do not show in a test's check for leaked ones
import atexit
import ctypes
import os
import signal

DRIVER = "libcuda.so.1"
LOOK_EVERY_SECONDS = 0.02

# The real functions, since a test may mock them.
_open = open
_getpid = os.getpid
_library = ctypes.CDLL
_start_new_thread = _thread.start_new_thread
_allocate_lock = _thread.allocate_lock
# Called so, it lets go of the GIL while it waits for another thread that is loading a library.
_dlopen = ctypes.CDLL(None).dlopen
_dlopen.restype = ctypes.c_void_p


class ContextWatch:
    """Makes the file `gpu-PID` in the folder of reports, once the process has a context."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._driver: "ctypes.CDLL | None" = None

    def start(self) -> None:
        """Starts the thread, here and in each forked child."""
        self._start_thread()
        atexit.register(self._stop_thread)
        if hasattr(os, "register_at_fork"):  # which came with Python 3.7
            os.register_at_fork(after_in_child=self._start_thread)

    def look(self) -> bool:
        """Notes a context if there is one now, and returns whether there is."""
        if not self._has_context():
            return False
        _open(f"{self._folder}/gpu-{_getpid()}", "w").close()
        return True

    def _has_context(self) -> bool:
        if self._driver is None:
            handle = _dlopen(DRIVER.encode(), os.RTLD_NOLOAD | os.RTLD_NOW)
            if not handle:
                return False
            self._driver = _library(DRIVER, handle=handle)
        flags = ctypes.c_uint()
        is_active = ctypes.c_int()
        current = ctypes.c_void_p()
        self._driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(is_active))
        self._driver.cuCtxGetCurrent(ctypes.byref(current))
        return bool(is_active.value or current.value)

    def _start_thread(self) -> None:
        self._keep_going = _held_lock()
        self._running = _held_lock()
        # The thread inherits this mask, so it takes no signal that is meant for the scenario.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, range(1, signal.SIGSYS + 1))
        try:
            _start_new_thread(self._look_until_seen, ())
        except RuntimeError:  # no thread can be had, which leaves the look at exit
            self._running.release()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _look_until_seen(self) -> None:
        try:
            while not self._keep_going.acquire(timeout=LOOK_EVERY_SECONDS):
                if self.look():
                    break
        except Exception:
            pass  # a report must never change how the process runs
        finally:
            self._running.release()

    def _stop_thread(self) -> None:
        """Ends the thread before the driver is shut down."""
        self._keep_going.release()
        self._running.acquire(timeout=1)


def _held_lock() -> "_thread.LockType":
    lock = _allocate_lock()
    lock.acquire()
    return lock
