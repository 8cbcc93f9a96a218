"""Run one server and its client to their end."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from typing import Callable, Optional

from host import SHM

TIMEOUT = 120.0
POLL = 0.001


class RunFailed(Exception):
    """One run gave no figure."""


def listens() -> bool:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table, "rb", buffering=0) as file:
            # Listeners come first, and reading on makes the kernel walk its whole hash table.
            if b":0000 0A " in file.read(300):
                return True
    return False


def has_shm_file() -> bool:
    return any(SHM.iterdir())


@dataclass(frozen=True)
class Launch:
    server: Optional[list[str]]  # None where the client forks its own
    client: list[str]
    is_ready: Callable[[], bool] = listens
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    outputs: list[str]  # the client's is last
    seconds: float
    peak_bytes: int  # of the larger side; Linux starts a child's peak at its parent's size


class Process:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self.command = command
        self.peak_bytes = 0
        # Files, not pipes: nothing wakes the driver, which would take a CPU from the pair.
        self.stdout = tempfile.TemporaryFile("w+", errors="replace")
        self.stderr = tempfile.TemporaryFile("w+", errors="replace")
        self.child = subprocess.Popen(command, env={**os.environ, **environment},
                                      stdin=subprocess.DEVNULL, stdout=self.stdout,
                                      stderr=self.stderr)
        self.handle = os.pidfd_open(self.child.pid)

    def fileno(self) -> int:
        return self.handle

    def output(self) -> str:
        self.stdout.seek(0)
        return self.stdout.read()

    def failure(self, why: str) -> RunFailed:
        self.stderr.seek(0)
        last_words = " / ".join(self.stderr.read().strip().splitlines()[-2:])
        return RunFailed(f"`{shlex.join(self.command)}` {why}. {last_words}".strip())

    def reap(self) -> None:
        _, status, usage = os.wait4(self.child.pid, 0)
        self.child.returncode = os.waitstatus_to_exitcode(status)
        self.peak_bytes = usage.ru_maxrss * 1024
        if self.child.returncode:
            raise self.failure(f"ended with status {self.child.returncode}")

    def close(self) -> None:
        self.child.send_signal(signal.SIGKILL)
        self.child.wait()
        os.close(self.handle)
        self.stdout.close()
        self.stderr.close()


def await_ready(server: Process, launch: Launch, deadline: float) -> None:
    while not launch.is_ready():
        if select.select([server], [], [], POLL)[0]:
            server.reap()
            raise server.failure("ended without serving")
        if time.monotonic() > deadline:
            raise server.failure("never listened")


def await_end(running: list[Process], deadline: float) -> None:
    while running:
        ended = select.select(running, [], [], max(0, deadline - time.monotonic()))[0]
        if not ended:
            raise running[-1].failure(f"did not end within {TIMEOUT:g} s")
        for process in ended:
            process.reap()
        running = [process for process in running if process not in ended]


def run(launch: Launch) -> Outcome:
    for leftover in SHM.iterdir():
        leftover.unlink(missing_ok=True)
    processes: list[Process] = []
    start = time.monotonic()
    try:
        if launch.server:
            processes.append(Process(launch.server, launch.environment))
            await_ready(processes[0], launch, start + TIMEOUT)
        processes.append(Process(launch.client, launch.environment))
        await_end(processes, start + TIMEOUT)
        seconds = time.monotonic() - start
        return Outcome([p.output() for p in processes], seconds,
                       max(p.peak_bytes for p in processes))
    except OSError as error:
        raise RunFailed(str(error)) from error
    finally:
        for process in processes:
            process.close()
