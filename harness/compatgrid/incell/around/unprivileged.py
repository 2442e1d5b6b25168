"""Runs a server that refuses root as `nobody`. For any other user, these functions do nothing."""

import ctypes
import os
import pwd
import struct

PR_SET_SECUREBITS = 28
SECBIT_NO_SETUID_FIXUP = 1 << 2
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
CAP_DAC_OVERRIDE = 1
CAPABILITY_VERSION = 0x20080522


def hand_over(folder: str) -> None:
    if os.geteuid() != 0:
        return
    try:
        os.chown(folder, *_nobody())
    except (KeyError, OSError):
        raise OSError("postgresql refuses root, and this host has no user `nobody`; run as another user") from None


def leave_root() -> None:
    """Becomes `nobody`, but keeps root's access to files: the server lies in root's cache, which may be closed."""
    if os.geteuid() != 0:
        return
    libc = ctypes.CDLL(None)
    user, group = _nobody()
    libc.prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0)
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    # Only an ambient capability survives the start of a program, and it must be permitted and inheritable first.
    only_one = 1 << CAP_DAC_OVERRIDE
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0))
    libc.capset(header, struct.pack("6I", only_one, only_one, only_one, 0, 0, 0))
    libc.prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0)


def _nobody() -> "tuple[int, int]":
    entry = pwd.getpwnam("nobody")
    return entry.pw_uid, entry.pw_gid
