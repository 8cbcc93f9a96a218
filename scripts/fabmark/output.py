"""Writing to the terminal and to report files."""

import contextlib
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from typing import TextIO

from .errors import OutputError, UsageError

# Between them, what XML and YAML cannot hold and what would steer a terminal.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python would try again at exit, and replace the exit status when that fails.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise OutputError(f"cannot write to {stream.name}: {error.strerror}") from error


class Console:
    """Lines on a stream and, if standard error is a terminal, a line of progress below them."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self.status = ""
        self.lock = threading.Lock()

    def _draw(self, text: str) -> None:
        if self.is_live:
            with contextlib.suppress(OSError):
                width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(f"\r\x1b[K{text[:width - 1]}", end="", file=sys.stderr, flush=True)

    def progress(self, text: str) -> None:
        with self.lock:
            self.status = printable(text)
            self._draw(self.status)

    def show(self, lines: list[str]) -> None:
        with self.lock:
            self._draw("")
            write(self.stream, "".join(f"{printable(line)}\n" for line in lines))
            self._draw(self.status)


def is_special(path: str) -> bool:
    """A device or a pipe is written in place."""
    return os.path.exists(path) and not os.path.isfile(path) or path.startswith("/dev/std")


def check_writable(option: str, path: str) -> None:
    """Finds a bad path before the work is done, and leaves the file alone."""
    if path == "-":
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not path or os.path.isdir(path) or path.endswith("/"):
        raise UsageError(f"{option} {path!r}: that is not a file's name")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise UsageError(f"{option} {path!r}: the file is not writable")
    if not is_special(path) and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise UsageError(f"{option} {path!r}: {folder} is not a writable directory")


@contextlib.contextmanager
def replacing(path: str, data: bytes) -> Iterator[None]:
    draft = f"{path}.{os.urandom(4).hex()}.new"
    try:
        with open(draft, "xb") as file:
            file.write(data)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        yield
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


@contextlib.contextmanager
def saving(path: str, text: str) -> Iterator[None]:
    """Replaces the file only if the body succeeds, so that several can be saved together."""
    try:
        if is_special(path):
            with open(path, "ab") as file:
                file.write(text.encode())
            yield
        else:
            with replacing(os.path.realpath(path), text.encode()):
                yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error


def save(path: str, text: str) -> None:
    """Writes a whole file or none of it; "-" is standard output."""
    if path == "-":
        return write(sys.stdout, text)
    with saving(path, text):
        pass


def read_text(option: str, path: str) -> str:
    """A user's file, with whatever byte order mark its editor gave it."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise UsageError(f"{option} {path!r}: {error.strerror}") from error
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
