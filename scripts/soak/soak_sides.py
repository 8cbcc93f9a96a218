"""The programs under test, and what they leave behind."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

PATIENCE = 30  # seconds; only a hang takes this long
SHM = Path("/dev/shm")


def comes_true(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def clear_shared_memory() -> list[str]:
    names = os.listdir(SHM)
    for name in names:
        (SHM / name).unlink()
    return names


class Side:
    """A program in a session of its own. Its standard input stays open."""

    def __init__(self, folder: Path, command: str, prefix: Sequence[str] = (),
                 cwd: str | None = None) -> None:
        name, *arguments = shlex.split(command)
        self.out, self.err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.popen = subprocess.Popen(
            [*prefix, str(folder / name), *arguments, "--format", "json"], stdin=subprocess.PIPE,
            stdout=self.out, stderr=self.err, cwd=cwd, bufsize=0, start_new_session=True)
        self.pid = self.popen.pid

    def __enter__(self) -> "Side":
        return self

    def __exit__(self, *_: object) -> None:
        for pid in self.members():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.popen.communicate()
        comes_true(lambda: not self.members())
        self.out.close()
        self.err.close()

    def type(self, text: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(text.encode())

    def has_ended(self) -> bool:
        return self.popen.poll() is not None

    def members(self) -> list[int]:
        """The live processes of its session."""
        found = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                if os.getsid(pid) == self.pid and ") Z " not in Path(
                        f"/proc/{pid}/stat").read_text():
                    found.append(pid)
        return found

    def errors(self) -> str:
        return os.pread(self.err.fileno(), 1 << 24, 0).decode(errors="replace")

    def records(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in os.pread(self.out.fileno(), 1 << 24, 0).splitlines()]
