"""Starts compatgrid as the owner of the project's folder, so that what it writes there is theirs."""

import os
import sys
from pathlib import Path

SOCKET = Path("/var/run/docker.sock")

if os.getuid():
    sys.exit("compatgrid: leave out --user; this image runs as the owner of the project's folder")
# Cells mount folders of the cache, so the cache must have the same path here as it has for the engine.
# A named volume has that if it is mounted where the engine keeps it. Without one, cells are baked into images.
volume = next(Path("/var/lib/docker/volumes").glob("*/_data"), Path("/home"))
project = Path.cwd().stat()
home = volume / str(project.st_uid)
home.mkdir(exist_ok=True)
os.chown(home, project.st_uid, project.st_gid)
os.setgroups([SOCKET.stat().st_gid] if SOCKET.exists() else [])
os.setgid(project.st_gid)
os.setuid(project.st_uid)
os.environ |= {"HOME": str(home), "USER": "compatgrid"}
os.execv(Path(sys.executable).with_name("compatgrid"), ["compatgrid", *sys.argv[1:]])
