"""One connection of the program, steered through --interactive."""

import json
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..launcher import PEER_SECONDS, Command, Launcher, Side, account_for, finish, lost_its_port
from ..process import Process
from ..results_yaml import Record

START_SECONDS = 600.0  # a program that cannot start gives up by itself, with a better reason


class Broken(Exception):
    """The program stalled or ended, and the session is closed."""

    def __init__(self, why: str, status: int | None = None) -> None:
        super().__init__(why)
        self.status = status


class Refused(Exception):
    """The program does not take a command, and nothing has changed."""


@dataclass(frozen=True)
class Commands:
    client: Command
    server: Command | None = None  # without one, the client has --local


def last_words(side: Side) -> str:
    if side.status < 0:
        return f"ended by signal {-side.status} ({signal.strsignal(-side.status)})"
    lines = [line for line in side.stderr.splitlines()
             if line.strip() and not line.startswith("libfabric:")]
    return " ".join(lines[-2:]) or f"exit status {side.status}"


class Session:
    def __init__(self, launcher: Launcher, commands: Commands,
                 environment: Mapping[str, str]) -> None:
        self.launcher = launcher
        self.processes: list[Process] = []  # the client's is last
        self.sides: list[Side] = []  # once it is closed
        self.in_force: dict[str, str] = {}
        client = replace(commands.client, environment=environment).plus("--interactive")
        if not commands.server:
            self.run = self._open([client])
            return
        server = replace(commands.server, environment=environment)
        for port in launcher.ports_to_try(server.host):
            try:
                self.run = self._open([server.plus("-B", str(port)), client.plus("-P", str(port))])
                return
            except Broken:
                if not lost_its_port(self.sides[0], port):
                    raise

    def _open(self, commands: list[Command]) -> Record:
        self.commands = commands
        try:
            for command in commands:
                self.processes.append(self.launcher.start(command, command is commands[-1]))
            return self._read_until("run", START_SECONDS)[-1]
        except BaseException:
            self.abandon()
            raise

    def _read_until(self, kind: str, seconds: float) -> list[Record]:
        deadline, records = time.monotonic() + seconds, []
        while True:
            is_over = any(process.has_ended() for process in self.processes)
            self.processes[-1].read()
            while (line := self.processes[-1].take_line()) is not None:
                # A provider may print lines of its own.
                if not line.startswith('{"type":'):
                    continue
                try:
                    records.append(record := json.loads(line))
                except ValueError:
                    raise self._failure(f"it printed {line[:80]!r}, which is not JSON") from None
                if record["type"] == kind:
                    return records
                if record["type"] == "end":
                    raise self._failure(record["error"], record["status"])
            if is_over:
                raise self._failure()
            if time.monotonic() > deadline:
                self.abandon()
                raise Broken(f"stalled for {seconds:.0f} s")
            self.launcher.wait(self.processes)

    def _failure(self, why: str | None = None, status: int | None = None) -> Broken:
        self._collect()
        # A crash explains the peer's complaint, and not the other way round.
        culprit = min(self.sides, key=lambda side: (bool(side.stopped), side.status >= 0,
                                                    not side.status))
        if why and (culprit.stopped or culprit.status >= 0):
            return Broken(why, status)
        return Broken(last_words(culprit), culprit.status)

    def _collect(self) -> None:
        processes = self.processes
        why = self.launcher.supervise(processes, PEER_SECONDS)
        stopped = [None if process.has_ended() else why for process in processes]
        self.abandon()
        self.sides = account_for(self.commands, processes, stopped)

    def abandon(self) -> None:
        processes, self.processes = self.processes, []
        finish(processes)

    def close(self) -> None:
        self.processes[-1].tell("quit")
        self._collect()

    def ask(self, command: str, seconds: float = START_SECONDS) -> list[Record]:
        self.processes[-1].tell(command)
        *records, reply = self._read_until("reply", seconds)
        if reply["error"]:
            raise Refused(reply["error"])
        return records

    def measure(self, settings: Mapping[str, str], seconds: float) -> list[Record]:
        """Runs with these settings and no others. Old ones go first, as they may clash."""
        for name in reversed(list(self.in_force)):
            if name not in settings or name != "size" and settings[name] != self.in_force[name]:
                self.ask(f"unset {name}", seconds)
                del self.in_force[name]
        for name, value in settings.items():
            if self.in_force.get(name) != value:
                self.ask(f"set {name} {value}", seconds)
                self.in_force[name] = value
        return self.ask("run", seconds)
