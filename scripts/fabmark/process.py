"""One started program: its output, and its end."""

import contextlib
import glob
import os
import subprocess
from collections.abc import Mapping, Sequence

from .errors import LaunchError
from .resources import text_of

KEPT_BYTES = 4 << 20  # of each end of a stream, so that a flood of logs cannot fill memory
CLEANUP_SECONDS = 15.0  # well above what watch.sh takes to get to SIGKILL


class Capture:
    def __init__(self) -> None:
        self.data = bytearray()
        self.dropped = 0

    def add(self, more: bytes) -> None:
        self.data += more
        if len(self.data) > 3 * KEPT_BYTES:
            self.dropped += len(self.data) - 2 * KEPT_BYTES
            del self.data[KEPT_BYTES:-KEPT_BYTES]

    def text(self) -> str:
        gap = f"\n[{self.dropped} bytes left out]\n".encode() if self.dropped else b""
        whole = self.data[:KEPT_BYTES] + gap + self.data[KEPT_BYTES:]
        return whole.decode(errors="backslashreplace")


def inherited() -> dict[str, str]:
    """Less the programs' own variables, which would change a run and not show in its commands."""
    return {name: value for name, value in os.environ.items() if not name.startswith("FABMARK_")}


def spawn(argv: Sequence[str], stdin: int, output: int,
          environment: Mapping[str, str] | None = None) -> "subprocess.Popen[bytes]":
    """A session of its own keeps the terminal's Ctrl-C away, and marks what it starts in turn."""
    try:
        return subprocess.Popen(argv, bufsize=0, stdin=stdin, stdout=output, stderr=output,
                                env={**inherited(), **(environment or {})},
                                start_new_session=True)
    except OSError as error:
        raise LaunchError(f"cannot start {argv[0]}: {error.strerror}") from error


class Process:
    """`child` gives the output and the status. Closing the input of `keeper` ends the program."""

    def __init__(self, child: "subprocess.Popen[bytes]", keeper: "subprocess.Popen[bytes]") -> None:
        assert child.stdout and child.stderr
        self.child, self.keeper = child, keeper
        self.stdout, self.stderr = Capture(), Capture()
        self.pipes = {child.stdout.fileno(): self.stdout, child.stderr.fileno(): self.stderr}
        for pipe in self.pipes:
            os.set_blocking(pipe, False)

    def read(self) -> None:
        for pipe, capture in list(self.pipes.items()):
            with contextlib.suppress(BlockingIOError):
                if more := os.read(pipe, 1 << 20):
                    capture.add(more)
                else:
                    del self.pipes[pipe]

    def output_start(self) -> int | None:
        """Where the program's own output starts, once that is known."""
        return 0

    def take_line(self) -> str | None:
        """Removes the first whole line from standard output."""
        data, start = self.stdout.data, self.output_start()
        if start is None or (end := data.find(b"\n", start)) < 0:
            return None
        line = data[start:end].decode(errors="backslashreplace")
        del data[start:end + 1]
        return line

    def tell(self, line: str) -> None:
        """For an interactive program that has answered the line before, so this cannot block."""
        assert self.child.stdin
        with contextlib.suppress(BrokenPipeError):
            self.child.stdin.write(os.fsencode(f"{line}\n"))

    def has_ended(self) -> bool:
        return self.child.poll() is not None

    def release(self) -> None:
        assert self.keeper.stdin
        self.keeper.stdin.close()

    def close(self) -> None:
        """Collects a released process, and kills one that is still there."""
        self.child.kill()
        self.child.wait()
        self.keeper.wait()
        self.read()
        for stream in filter(None, (self.child.stdin, self.child.stdout, self.child.stderr)):
            stream.close()

    def result(self) -> tuple[int, str, str]:
        """The status, negative for a signal, and the two streams."""
        return self.child.returncode, self.stdout.text(), self.stderr.text()


def start_here(argv: Sequence[str], environment: Mapping[str, str],
               is_interactive: bool = False) -> Process:
    older = glob.glob("/dev/shm/*")
    child = spawn(argv, subprocess.PIPE if is_interactive else subprocess.DEVNULL, subprocess.PIPE,
                  environment)
    try:
        keeper = spawn(["/bin/sh", "-c", text_of("watch.sh"), "watch", str(child.pid), *older],
                       subprocess.PIPE, subprocess.DEVNULL, {"PATH": os.defpath})
    except LaunchError:
        child.kill()
        child.communicate()
        raise
    return Process(child, keeper)
