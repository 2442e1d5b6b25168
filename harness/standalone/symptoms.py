"""Signs that a failure may be the host's doing. The judge and a bundle both go by these."""

from typing import NamedTuple

NO_DISK = 2**20  # bytes free, below which the disk is blamed for any failure
LOW_DISK = 256 * 2**20  # below which it is blamed for a failure that mentions it
KILLED = (-9, -15, 128 + 9, 128 + 15)  # by SIGKILL or SIGTERM; the last two as a shell reports it


class Patterns(NamedTuple):
    exception: str  # matches the start of `Type: message`
    words: str  # as a program that is not Python reports it, or a library that wraps the exception


FULL_DISK = Patterns(
    r"(OSError|IOError): \[Errno (28|122)\]|OperationalError: database or disk is full",
    r"(?i)No space left|Disk quota exceeded|disk is full|not enough (disk |free )?space|disk I/O error",
)
NO_NETWORK = Patterns(
    r"(ConnectionRefusedError|ConnectionResetError|RemoteDisconnected|gaierror|SSLCertVerificationError|ProxyError"
    r"|(Connect|Read)Timeout(Error)?|NameResolutionError|NewConnectionError|ConnectError|IncompleteRead)(:|$)"
    r"|(timeout|TimeoutError): (\[Errno 110\]|timed out|The \w+ operation timed out)|OSError: \[Errno (101|113)\]"
    r"|URLError: <urlopen error (\[|timed out|Tunnel)|(ConnectionError|MaxRetryError|SSLError): HTTPS?ConnectionPool"
    r"|HTTP(Status)?Error: (HTTP Error |\w+ error ')?(408|429|5\d\d)",
    r"failure in name resolution|Name or service not known|Could not resolve host|Network is unreachable"
    r"|Connection (refused|reset)|CERTIFICATE_VERIFY_FAILED|Tunnel connection failed|urlopen error \[|Read timed out"
    r"|HTTP Error (429|5\d\d)|Failed to connect to",
)
PORT_IN_USE = Patterns(r"OSError: \[Errno 98\]", r"(?i)address already in use|EADDRINUSE")
NO_RESOURCES = Patterns(
    r"_?\w*MemoryError|(OSError|BlockingIOError): \[Errno (12|23|24)\]|RuntimeError: can't start new thread",
    r"Cannot allocate memory|Too many open files|can't start new thread|fork: .*Resource temporarily unavailable",
)
NO_PROGRAM = Patterns(
    r"FileNotFoundError: \[Errno 2\] No such file or directory: '([\w+-]+|/(usr/)?(local/)?s?bin/[^']+)'"
    r"|CalledProcessError: .*exit status 127",
    r"(?m)([\w./+-]+): (?:command )?not found$"
    r"|FileNotFoundError: \[Errno 2\] No such file or directory: '([\w+-]+|/\S*bin/[^']+)'",
)
NO_LIBRARY = Patterns(
    r"(ImportError|OSError): \S+: cannot open shared object", r"(\S+\.so[\d.]*): cannot open shared object"
)
ALL = (FULL_DISK, NO_NETWORK, PORT_IN_USE, NO_RESOURCES, NO_PROGRAM, NO_LIBRARY)
