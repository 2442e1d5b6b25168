"""`python other_system.py darwin|win32 ARGUMENTS` runs compatgrid with what that system lacks taken away.

Only compatgrid is deceived, since libraries would reach for the modules that the real system has instead.
"""

import builtins
import os
import sys
import warnings
from types import ModuleType

SYSTEM = sys.argv.pop(1)
LACKING = {"os": "sched_getaffinity sched_setaffinity pidfd_open memfd_create O_PATH O_TMPFILE", "signal": "SIGRTMIN"}
if SYSTEM == "win32":
    LACKING["os"] += " getuid geteuid getgid chown fork killpg setsid uname sysconf confstr statvfs fchmod mkfifo"
    LACKING["os"] += " O_NOFOLLOW O_DIRECTORY O_NONBLOCK O_CLOEXEC"
    LACKING["signal"] += " SIGKILL SIGHUP SIGPIPE SIGALRM SIGCHLD SIGQUIT SIGUSR1 alarm pthread_sigmask"
NO_MODULES = {"fcntl", "resource", "pwd", "grp", "termios", "pty", "tty"} if SYSTEM == "win32" else set()
CHANGED = {"sys": {"platform": SYSTEM}, "platform": {"libc_ver": lambda: ("", ""), "machine": lambda: "arm64"}}
if SYSTEM == "win32":
    CHANGED["os"] = {"access": lambda path, _: os.path.exists(path)}  # every file counts as executable


class Altered(ModuleType):
    def __getattr__(self, name):
        if name in LACKING.get(self.__name__, "").split():
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return CHANGED.get(self.__name__, {}).get(name) or getattr(sys.modules[self.__name__], name)


def altered_import(name, globals=None, locals=None, fromlist=(), level=0, real=builtins.__import__):
    is_ours = (globals or {}).get("__name__", "").startswith("compatgrid")
    if is_ours and name in NO_MODULES:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    module = real(name, globals, locals, fromlist, level)
    return Altered(name) if is_ours and name in {*LACKING, *CHANGED} else module


builtins.__import__ = altered_import
warnings.filterwarnings("error", category=EncodingWarning, module="compatgrid")
__import__("compatgrid.cli").cli.main()
