"""Runs a command with copy-on-write views of some folders: `overlay.py OPTIONS LAYERS FOLDER... -- COMMAND...`.

Each folder stays at its path. What the command writes there goes into LAYERS, and no other process sees it.
The mounts end with the command's last process.
"""

import ctypes
import os
import sys

CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
MS_REC = 0x4000
MS_SLAVE = 0x80000
LIBC = ctypes.CDLL(None, use_errno=True)


def check(result: int, what: str) -> None:
    """Exits with the reason if a call to libc has failed."""
    if result != 0:
        sys.exit(f"{what} failed: {os.strerror(ctypes.get_errno())}")


def write(path: str, text: str) -> None:
    with open(path, "w") as stream:
        stream.write(text)


def enter_namespace() -> None:
    """Gives this process mounts of its own. Anyone but root needs a user namespace for that, and keeps their ids."""
    user = os.geteuid()
    group = os.getegid()
    if user == 0:
        check(LIBC.unshare(CLONE_NEWNS), "making a mount namespace")
    else:
        check(LIBC.unshare(CLONE_NEWNS | CLONE_NEWUSER), "making a user namespace")
        write("/proc/self/setgroups", "deny")
        write("/proc/self/uid_map", f"{user} {user} 1")
        write("/proc/self/gid_map", f"{group} {group} 1")
    # The host's later mounts still arrive here, and ours never reach the host.
    check(LIBC.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_SLAVE), None), "detaching from the host's mounts")


def descriptor_path(folder: str) -> str:
    """Opens the folder, and returns a path to it without the commas and colons that would split a mount's options."""
    descriptor = os.open(folder, os.O_RDONLY)
    return f"/proc/self/fd/{descriptor}"


def cover(folder: str, layer: str, options: str) -> None:
    """Mounts an overlay on the folder, with its changes in `layer`."""
    upper = layer + "/upper"
    work = layer + "/work"
    os.makedirs(upper)
    os.makedirs(work)
    os.chmod(upper, 0o755)
    folders = f"lowerdir={descriptor_path(folder)},upperdir={descriptor_path(upper)},workdir={descriptor_path(work)}"
    data = f"{folders},{options}".encode()
    result = LIBC.mount(b"overlay", os.fsencode(folder), b"overlay", ctypes.c_ulong(0), data)
    check(result, f"mounting an overlay on {folder}")


def main() -> None:
    end = sys.argv.index("--")
    options, layers, *folders = sys.argv[1:end]
    command = sys.argv[end + 1 :]
    enter_namespace()
    for number, folder in enumerate(folders):
        cover(folder, f"{layers}/{number}", options)
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
