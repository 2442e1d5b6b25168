"""Holds a command's output, however long that is, within fixed limits on memory and disk."""

import json
import os
import shutil
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

LOG_BYTES = 32 * 1024  # the end of the log, for the outcome
# Of a log that is longer than these two together, the middle is left out.
HEAD_BYTES = 15 << 20
TAIL_BYTES = 1 << 20


class Log:
    """A command's output. Its start goes to a file that has no name, and its end stays in memory."""

    def __init__(self, folder: str, *, live: bool = False) -> None:
        """If it is `live`, each whole line of its start is also printed for the harness, as soon as it is there."""
        self._folder = folder
        self._live = live
        self._unfinished_line = bytearray()
        self._head = open(f"{folder}/log", "w+b", buffering=0)  # noqa: SIM115
        os.unlink(f"{folder}/log")
        self._head_size = 0
        self._tail = bytearray()
        self._size = 0

    @property
    def is_short(self) -> bool:
        """Whether `end` is the whole log."""
        return self._size <= LOG_BYTES

    @property
    def end(self) -> str:
        return self._tail[-LOG_BYTES:].decode("utf-8", "replace")

    def add(self, data: bytes) -> None:
        head_has_everything = self._head_size == self._size
        if head_has_everything and self._size < HEAD_BYTES:
            with suppress(OSError):  # on a full disk, the start ends here
                self._head_size += self._head.write(data)
        self._size += len(data)
        self._tail += data
        del self._tail[:-TAIL_BYTES]
        if self._live:
            self._send_lines(data)

    def finish(self) -> None:
        """Sends the last line of a live log, if that has no end."""
        if self._live and self._unfinished_line:
            self._send(self._unfinished_line)

    def _send_lines(self, data: bytes) -> None:
        """Sends only whole lines, since half of a secret would not be masked."""
        if self._size > HEAD_BYTES:
            self._live = False
            self._send(b"[compatgrid shows no more of this output as it comes]")
            return
        lines, line_end, rest = data.rpartition(b"\n")
        if line_end:
            self._send(self._unfinished_line + lines)
            self._unfinished_line.clear()
        self._unfinished_line += rest

    def _send(self, lines: "bytes | bytearray") -> None:
        print(json.dumps({"live": lines.decode("utf-8", "replace"), "scratch": self._folder}), flush=True)

    def save(self, path: str) -> None:
        """Writes the log to a file, with a line in place of the middle if that was left out."""
        bytes_after_head = self._size - self._head_size
        with open(path, "wb") as stream:
            self._head.seek(0)
            shutil.copyfileobj(self._head, stream)
            if bytes_after_head > len(self._tail):
                self._write_gap_and_tail(stream)
            elif bytes_after_head:
                stream.write(self._tail[-bytes_after_head:])

    def _write_gap_and_tail(self, stream: "BinaryIO") -> None:
        """Ends a file that has the head so far.

        Both cuts are at the end of a line, since half of an address could hide its password from redaction.
        """
        self._head.seek(max(self._head_size - LOG_BYTES, 0))
        unfinished_line = self._head.read().rpartition(b"\n")[2]
        stream.seek(self._head_size - len(unfinished_line))
        stream.truncate()

        tail = self._tail.partition(b"\n")[2] or self._tail
        left_out = self._size - stream.tell() - len(tail)
        stream.write(f"[compatgrid left out {left_out:,} bytes here]\n".encode())
        stream.write(tail)
