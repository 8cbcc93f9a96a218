"""Run commands side by side under a time limit, and end them whatever happens."""

import contextlib
import shlex
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from typing import IO, Callable, Optional, Sequence

UNSUPPORTED = 61
TIMEOUT = 60.0
GRACE = 2.0  # for a side to report its peer's failure, or to clean up after SIGTERM
POLL = 0.005

# Set to make the runs of all threads end their children.
interrupted = threading.Event()


@dataclass(frozen=True)
class Ended:
    command: list[str]
    status: Optional[int]  # None if it had to be stopped
    stdout: str
    stderr: str

    @property
    def last_words(self) -> str:
        return self.stderr.strip().rpartition("\n")[2]

    def transcript(self) -> str:
        ending = "stopped by this script" if self.status is None else f"status {self.status}"
        return "\n".join([f"$ {shlex.join(self.command)}", *self.stderr.splitlines(),
                          f"({ending})"])


class Failed(Exception):
    def __init__(self, why: str, sides: Sequence[Ended] = ()) -> None:
        super().__init__(why)
        self.sides = sides


class Unsupported(Failed):
    """Every side that ended said that this cannot be done here."""


class Child:
    def __init__(self, command: list[str], stack: contextlib.ExitStack) -> None:
        self.command = command
        self.files: list[IO[str]] = [
            stack.enter_context(tempfile.TemporaryFile("w+", errors="replace")) for _ in range(2)]
        try:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL,
                                            stdout=self.files[0], stderr=self.files[1])
        except OSError as error:
            raise Failed(str(error)) from error
        stack.callback(self.stop)

    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        # SIGTERM first lets shm remove its files. Even SIGKILL may not end a call into the driver.
        for send in (self.process.terminate, self.process.kill):
            send()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE)

    def finish(self) -> Ended:
        status = self.process.poll()
        self.stop()
        for file in self.files:
            file.seek(0)
        return Ended(self.command, status, self.files[0].read(), self.files[1].read())


def wait_until(condition: Callable[[], bool], deadline: float) -> bool:
    while not condition():
        if interrupted.wait(POLL):
            raise KeyboardInterrupt
        if time.monotonic() > deadline:
            return False
    return True


def run(commands: list[list[str]], is_ready: Callable[[], bool] = lambda: True) -> list[Ended]:
    """Start the first command, and the others once it is ready. Raise unless all succeed."""
    deadline = time.monotonic() + TIMEOUT
    with contextlib.ExitStack() as stack:
        children = [Child(commands[0], stack)]

        def all_ended() -> bool:
            return not any(child.is_running() for child in children)

        wait_until(lambda: all_ended() or is_ready(), deadline)
        if not all_ended() and is_ready():
            children += [Child(command, stack) for command in commands[1:]]
        in_time = wait_until(lambda: all_ended() or any(c.process.poll() for c in children),
                             deadline)
        wait_until(all_ended, time.monotonic() + GRACE)
        sides = [child.finish() for child in children]

    statuses = {side.status for side in sides}
    if statuses == {0} and len(sides) == len(commands):
        return sides
    if statuses - {None} == {UNSUPPORTED}:
        raise Unsupported(next(side.last_words for side in sides[::-1] if side.status), sides)
    raise Failed("it did not succeed" if in_time else f"no end within {TIMEOUT:g} s", sides)
