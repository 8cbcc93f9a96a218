"""Running a program alone or as a pair, on this host or others. Any thread may launch."""

import contextlib
import errno
import itertools
import os
import random
import re
import select
import shlex
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from .errors import Interrupted, LaunchError
from .process import CLEANUP_SECONDS, Process, start_here
from .ssh import Connection

LOOPBACK = ("127.0.0.1", "::1", "localhost")
PORTS = range(20000, 32768)  # below those that Linux gives to outgoing connections
PORT_TRIES = 8
PEER_SECONDS = 3.0  # how long a side may outlive its failed peer
LOGIN_SECONDS = 60.0
SECRET = re.compile("KEY|SECRET|TOKEN|PASS|AUTH|CRED|UUID", re.IGNORECASE)

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Host:
    name: str = LOOPBACK[0]  # as ssh takes it
    directory: str = ""  # of the programs; empty for PATH

    @property
    def is_local(self) -> bool:
        return self.name in LOOPBACK

    @property
    def address(self) -> str:
        return self.name.rpartition("@")[2]

    def __str__(self) -> str:
        return "this host" if self.is_local else self.name

    def command(self, program: str, *arguments: str) -> "Command":
        return Command(self, (os.path.join(self.directory, program), *arguments))


@dataclass(frozen=True)
class Command:
    host: Host
    argv: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)  # on top of the launcher's

    def plus(self, *arguments: str) -> "Command":
        return replace(self, argv=(*self.argv, *arguments))


@dataclass(frozen=True)
class Side:
    """How one command ended."""
    command: Command
    status: int  # negative for a signal; over ssh, an exit with 128 + N looks like signal N
    stdout: str
    stderr: str
    stopped: Literal["timeout", "peer"] | None  # why the launcher ended it


def is_free(port: int) -> bool:
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("", port))
        return True
    return False


def await_output(processes: Iterable[Process], *others: int) -> None:
    poller, milliseconds = select.poll(), 100
    for pipe in others:
        poller.register(pipe, select.POLLIN)
    for process in processes:
        for pipe in process.pipes:
            poller.register(pipe, select.POLLIN)
        # A process closes its pipes just before it can be collected.
        if not process.pipes:
            milliseconds = 1
    poller.poll(milliseconds)
    for process in processes:
        process.read()


def finish(processes: Sequence[Process]) -> None:
    deadline = time.monotonic() + CLEANUP_SECONDS
    for process in processes:
        process.release()
    while (living := [p for p in processes if not p.has_ended()]) and time.monotonic() < deadline:
        await_output(living)
    for process in processes:
        process.close()


def account_for(commands: Sequence[Command], processes: Sequence[Process],
                stopped: Sequence[Literal["timeout", "peer"] | None]) -> list[Side]:
    sides = [Side(command, *process.result(), reason)
             for command, process, reason in zip(commands, processes, stopped)]
    for side in sides:
        # The shell's and the dynamic loader's statuses for what they cannot start.
        if side.status in (126, 127) and not side.stdout:
            raise LaunchError(f"cannot start {side.command.argv[0]} on {side.command.host}: "
                              f"{side.stderr.strip()}")
    return sides


def lost_its_port(server: Side, port: int) -> bool:
    return server.status == errno.EADDRINUSE and f"port {port} " in server.stderr


class Launcher:
    """A context for the main thread. Within it, SIGINT, SIGTERM and SIGHUP end every program and
    raise Interrupted; leaving it ends whatever still runs."""

    def __init__(self, environment: Mapping[str, str] | None = None,
                 ssh: Sequence[str] = ("ssh",), ports: range = PORTS) -> None:
        self.environment, self.ssh = environment or {}, ssh
        self._connections: dict[str, Connection] = {}
        # Two runners on one host should not walk the ports in step.
        self._ports, self._turns = ports, itertools.count(random.randrange(len(ports)))
        self._cleanup = contextlib.ExitStack()
        self._signal = 0

    def __enter__(self) -> "Launcher":
        # Nobody reads this pipe, so one byte in it wakes every thread for good.
        self._alarm, self._bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._cleanup.callback(os.close, self._alarm)
        self._cleanup.callback(os.close, self._bell)
        self._cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(self._bell))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                self._cleanup.callback(signal.signal, number, signal.signal(number, self._note))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if self._signal:
            raise Interrupted(self._signal)

    def _note(self, number: int, _: object) -> None:
        self._signal = self._signal or number

    def wait(self, processes: Sequence[Process]) -> None:
        """Reads their output, after waiting a moment at most for some."""
        await_output(processes, self._alarm)
        self._heed_alarm()

    def _heed_alarm(self) -> None:
        poller = select.poll()
        poller.register(self._alarm, select.POLLIN)
        if poller.poll(0):
            raise Interrupted(self._signal)

    def _connect(self, host: Host) -> None:
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fabmark-"))
        connection = Connection(host.name, self.ssh, f"{folder}/ssh")
        self._connections[host.name] = connection
        if not (master := connection.master):
            return
        self._cleanup.callback(finish, [master])
        self._cleanup.callback(master.child.terminate)
        deadline = time.monotonic() + LOGIN_SECONDS
        while not master.was_reached():
            if master.has_ended() or time.monotonic() > deadline:
                master.read()
                raise master.failure()
            self.wait([master])

    def host(self, name: str, programs: Iterable[str], directories: Sequence[str]) -> Host:
        """Logs in, and finds the first directory with all the programs. For the main thread."""
        host, wanted = Host(name), sorted(set(programs))
        if not host.is_local and name not in self._connections:
            self._connect(host)
        lacks = []
        for directory in directories:
            search = self.run(host.command(
                "/bin/sh", "-c", 'for p; do command -v "$p" >/dev/null || echo "${p##*/}"; done',
                "sh", *(os.path.join(directory, program) for program in wanted)), LOGIN_SECONDS)
            if search.status:
                raise LaunchError(f"cannot run a shell on {host}: {search.stderr.strip()}")
            if not search.stdout:
                return Host(name, directory)
            lacks.append((search.stdout.split(), directory or "PATH"))
        missing, where = min(lacks, key=lambda lack: len(lack[0]))
        raise LaunchError(f"not found in {where} on {host}: {', '.join(missing)}")

    def start(self, command: Command, is_interactive: bool = False) -> Process:
        """The caller has to finish() the process."""
        self._heed_alarm()
        begin = start_here if command.host.is_local else self._connections[command.host.name].start
        return begin(command.argv, {**self.environment, **command.environment}, is_interactive)

    def supervise(self, processes: list[Process], seconds: float) -> Literal["timeout", "peer"]:
        """Returns why those that still run should be stopped."""
        deadline = time.monotonic() + seconds
        patience = float("inf")
        while living := [process for process in processes if not process.has_ended()]:
            now = time.monotonic()
            for ended in (process for process in processes if process not in living):
                ended.release()
                if status := ended.child.returncode:
                    patience = min(patience, now + PEER_SECONDS * (status != errno.EADDRINUSE))
            if now >= min(deadline, patience):
                break
            self.wait(living)
        return "timeout" if patience == float("inf") else "peer"

    def run_together(self, commands: Sequence[Command], seconds: float) -> list[Side]:
        """Starts the commands at once, and ends them after `seconds` or soon after one fails."""
        processes: list[Process] = []
        try:
            for command in commands:
                processes.append(self.start(command))
            why = self.supervise(processes, seconds)
            stopped = [None if process.has_ended() else why for process in processes]
        finally:
            finish(processes)
        return account_for(commands, processes, stopped)

    def run(self, command: Command, seconds: float) -> Side:
        """Runs one process: a program without a peer, or one that is given --local."""
        return self.run_together([command], seconds)[0]

    def ports_to_try(self, server: Host) -> Iterator[int]:
        """Raises if the caller wants more than PORT_TRIES."""
        for _ in range(PORT_TRIES):
            port = self._ports[next(self._turns) % len(self._ports)]
            if not server.is_local or is_free(port):
                yield port
        raise LaunchError(f"no free port on {server} from {self._ports[0]} to "
                          f"{self._ports[-1]} in {PORT_TRIES} tries")

    def run_pair(self, server: Command, client: Command, seconds: float,
                 out_of_band: bool = False) -> list[Side]:
        """Adds a port of their own to both. The client's command names the server's address;
        it retries until the server listens, so neither waits for the other to start."""
        for port in self.ports_to_try(server.host):
            ours, theirs = [[f"-E={port}"] if out_of_band else [flag, str(port)]
                            for flag in ("-B", "-P")]
            sides = self.run_together([server.plus(*ours), client.plus(*theirs)], seconds)
            if not lost_its_port(sides[0], port):
                break
        return sides

    def each(self, work: Callable[[Item], Result], items: Iterable[Item],
             jobs: int) -> Iterator[Result]:
        """Yields work(item) in the items' order, with `jobs` of them under way at a time."""
        pool = ThreadPoolExecutor(jobs)
        self._cleanup.callback(pool.shutdown, cancel_futures=True)
        self._cleanup.callback(os.write, self._bell, b"\0")
        return pool.map(work, items)

    def spell(self, command: Command) -> str:
        """The command as one would type it here, with secret values masked."""
        settings = "".join(f"{name}={shlex.quote('***' if SECRET.search(name) else value)} "
                           for name, value in {**self.environment, **command.environment}.items())
        line = settings + shlex.join(command.argv)
        return line if command.host.is_local else shlex.join([*self.ssh, command.host.name, line])
