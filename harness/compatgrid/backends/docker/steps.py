"""The steps of which a cell's image is made, as a Dockerfile's text.

Each is built alone, on the image before it, so that only its own files are sent to the engine.
"""

from collections.abc import Sequence

from compatgrid.backends.docker.instructions import run, wrap

AS_ROOT = "USER root"
AS_CELL_USER = "USER 1001:1001"
APT_UPDATE = "apt-get update -o APT::Update::Error-Mode=any"
APT_INSTALL = "apt-get install -y --no-install-recommends"
COMPILER_PACKAGES = "g++ git make patch"

# An image that has these already needs no apt.
INSTALL_COMPILERS = f"""RUN command -v g++ && command -v git \\
 || {{ apt-get update && {APT_INSTALL} {COMPILER_PACKAGES}; }}"""
ADD_USERS = """RUN for id in 1001 1002; do \\
      getent passwd $id >/dev/null && continue; \\
      echo "cell$id:x:$id:$id::/tmp/cell/home:/bin/sh" >>/etc/passwd; \\
      echo "cell$id:x:$id:" >>/etc/group; \\
    done"""
# The system's Python may lie in somebody's home.
OPEN_HOMES = "RUN chmod a+x /root /home/* 2>/dev/null || true"

COMPILERS = f"{AS_ROOT}\n{INSTALL_COMPILERS}"
USERS = f"{AS_ROOT}\n{ADD_USERS}"
SYSTEM_PYTHON = f"""{USERS}
{OPEN_HOMES}
{AS_CELL_USER}
ENTRYPOINT ["python3", "-IBS", "/opt/job/runner.py", "--plain"]"""
RUNTIME = f"""{USERS}
COPY runtime /opt/runtime
{AS_CELL_USER}
ENTRYPOINT ["/opt/runtime/bin/python", "-IS", "/opt/job/runner.py", "--plain"]"""
LARGE_PACKAGES = "COPY --chown=1001:1001 large /opt"
OTHER_PACKAGES = "COPY --chown=1001:1001 rest /opt"
JOB = "COPY job /opt/job"


def install_with_apt(packages: Sequence[str]) -> str:
    """Returns the RUN that installs Debian packages. apt takes no name among them for a regular expression."""
    install = wrap(f"DEBIAN_FRONTEND=noninteractive {APT_INSTALL}", ["-o APT::Cmd::Pattern-Only=true", *packages])
    return run(APT_UPDATE, install, "rm -rf /var/lib/apt/lists/*")


def apt(packages: Sequence[str]) -> str:
    return f"{AS_ROOT}\n{install_with_apt(packages)}"


def server(folder: str) -> str:
    return f"COPY {folder} /opt/{folder}"


def start_servers_first(python: str) -> str:
    """Returns the ENTRYPOINT of an image that has servers."""
    return f'ENTRYPOINT ["{python}", "-IBS", "/opt/job/around/around_runner.py", "--plain"]'


def user(number: int) -> str:
    """Returns the step that gives a name to the user with this id."""
    entry = f"cell{number}:x:{number}:{number}::/tmp/cell/home:/bin/sh"
    return f'{AS_ROOT}\nRUN getent passwd {number} >/dev/null || echo "{entry}" >>/etc/passwd'
