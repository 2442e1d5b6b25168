"""Signs that a failure may be the host's doing. They are read from exceptions, and from the log only for a note."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.model.outcome import Outcome


@dataclass(frozen=True)
class Symptom:
    exception: str  # matches the start of `Type: message`
    words: str  # as a program that is not Python reports it, or a library that wraps the exception

    def is_in(self, chain: tuple[str, ...]) -> bool:
        return any(re.match(self.exception, text, re.DOTALL) for text in chain)

    def was_raised(self, outcome: Outcome) -> bool:
        return any(map(self.is_in, exception_chains(outcome)))

    def was_mentioned(self, outcome: Outcome) -> re.Match[str] | None:
        return re.search(self.words, exceptions_and_log(outcome))


FULL_DISK = Symptom(
    r"(OSError|IOError): \[Errno (28|122)\]|OperationalError: database or disk is full",
    r"(?i)No space left|Disk quota exceeded|disk is full|not enough (disk |free )?space|disk I/O error",
)
NO_NETWORK = Symptom(
    r"(ConnectionRefusedError|ConnectionResetError|RemoteDisconnected|gaierror|SSLCertVerificationError|ProxyError"
    r"|(Connect|Read)Timeout(Error)?|NameResolutionError|NewConnectionError|ConnectError|IncompleteRead)(:|$)"
    r"|(timeout|TimeoutError): (\[Errno 110\]|timed out|The \w+ operation timed out)|OSError: \[Errno (101|113)\]"
    r"|URLError: <urlopen error (\[|timed out|Tunnel)|(ConnectionError|MaxRetryError|SSLError): HTTPS?ConnectionPool"
    r"|HTTP(Status)?Error: (HTTP Error |\w+ error ')?(408|429|5\d\d)",
    r"failure in name resolution|Name or service not known|Could not resolve host|Network is unreachable"
    r"|Connection (refused|reset)|CERTIFICATE_VERIFY_FAILED|Tunnel connection failed|urlopen error \[|Read timed out"
    r"|HTTP Error (429|5\d\d)|Failed to connect to",
)
PORT_IN_USE = Symptom(r"OSError: \[Errno 98\]", r"(?i)address already in use|EADDRINUSE")
NO_RESOURCES = Symptom(
    r"_?\w*MemoryError|(OSError|BlockingIOError): \[Errno (12|23|24)\]|RuntimeError: can't start new thread",
    r"Cannot allocate memory|Too many open files|can't start new thread|fork: .*Resource temporarily unavailable",
)
NO_PROGRAM = Symptom(
    r"FileNotFoundError: \[Errno 2\] No such file or directory: '([\w+-]+|/(usr/)?(local/)?s?bin/[^']+)'"
    r"|CalledProcessError: .*exit status 127",
    r"(?m)([\w./+-]+): (?:command )?not found$"
    r"|FileNotFoundError: \[Errno 2\] No such file or directory: '([\w+-]+|/\S*bin/[^']+)'",
)
NO_LIBRARY = Symptom(
    r"(ImportError|OSError): \S+: cannot open shared object", r"(\S+\.so[\d.]*): cannot open shared object"
)


def exceptions_and_log(outcome: Outcome) -> str:
    return "\n".join([*(text for chain in exception_chains(outcome) for text in chain), outcome.log])


def exception_chains(outcome: Outcome) -> Iterator[tuple[str, ...]]:
    """One for each failed test, or else for each process that ended in an exception."""
    if outcome.suite and outcome.suite.failures:
        yield from ((str(failure),) for failure in outcome.suite.failures)
    else:
        yield from (raised.chain for raised in (outcome.exception, *outcome.child_exceptions) if raised)
