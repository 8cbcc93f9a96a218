"""Turning a plan into commands, and what they print into records."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from . import results
from .conform.judge import UNSUPPORTED
from .conform.runner import JSON
from .errors import UsageError
from .launcher import LOGIN_SECONDS, Command, Host, Launcher, Side
from .measure_options import Settings
from .measure_store import Key
from .plan import GPU_POINTS, HOST_POINTS, Options, Point, Variant
from .results import Process

CUDA = ("-D", "cuda")
TRIAL = ("-S", "4k", "-I", "1", "-w", "0", "-W", "1")
TRIAL_PROGRAM = "fi_rma_bw"
TIMED_OUT = 110
NO_SUCH_PROVIDER = "no such provider"
CHECKSUMS = 'for p; do cksum <"$(command -v "$p")"; done'


@dataclass(frozen=True)
class Job:
    """A point of one variant."""
    variant: Variant
    name: str
    commands: list[Command]  # the server's and the client's, or one with --local
    fingerprint: str = ""  # changes with the commands, the hosts or the programs' contents

    @property
    def key(self) -> Key:
        return self.variant.label, self.name

    def __str__(self) -> str:
        return " / ".join(filter(None, self.key))


def given(flag: str, value: str | None) -> tuple[str, ...]:
    return (flag, value) if value else ()


def printed_by(side: Side) -> Process:
    lines = enumerate(side.stdout.split("\n"))
    return [*results.gather("", results.json_records(lines), []), Process("", 0, {})][0]


def fault_of(side: Side, seconds: float) -> tuple[int, str] | None:
    end = printed_by(side).end
    if side.stopped == "timeout":
        return TIMED_OUT, f"not finished after {seconds:g} s (-T)"
    if side.stopped or not side.status and end:
        return None
    if side.status < 0:
        return 128 - side.status, f"killed by signal {-side.status}"
    last_words = side.stderr.strip().rpartition("\n")[2]
    return side.status or 1, str((end or {}).get("error") or last_words or
                                 f"exit status {side.status}, without an `end` record")


class Site:
    """Where the plan runs. One process runs at a time, so that none disturbs another."""

    def __init__(self, settings: Settings, launcher: Launcher,
                 say: Callable[[str], None]) -> None:
        self.settings, self.launcher, self.say = settings, launcher, say

    def commands(self, hosts: list[Host], variant: Variant, program: str,
                 options: Options) -> list[Command]:
        server, client = hosts
        address, own = self.settings.server_address, self.settings.client_address
        both = (*given("-p", variant.provider), *options.both, *JSON)

        def on(host: Host, *more: str) -> Command:
            return replace(host.command(program, *both, *more), environment=variant.environment)

        if server.is_local and client.is_local:
            if not (options.server or options.client or address or own):
                return [on(client, "--local")]
            address = address or server.address
        return [on(server, *options.server, *given("-s", address)),
                on(client, *options.client, *given("-s", own), address or server.address)]

    def run(self, job: Job, repeat: int) -> Process:
        """The client's records with the plan's labels, and an `end` that speaks for both sides."""
        launcher, seconds = self.launcher, self.settings.seconds
        sides = [launcher.run(job.commands[0], seconds)] if len(job.commands) == 1 \
            else launcher.run_pair(job.commands[0], job.commands[1], seconds)
        process = printed_by(sides[-1])
        # A crash explains its peer's failure, and not the other way round.
        ordered = sorted(reversed(sides), key=lambda side: side.status >= 0)
        faults = [(fault[0], "server: " * (side is not sides[-1]) + fault[1])
                  for side in ordered if (fault := fault_of(side, seconds))]
        if not faults and not process.results:
            faults = [(1, "it printed no result; is it a benchmark?")]
        status, error = faults[0] if faults else (0, None)
        if error and NO_SUCH_PROVIDER in error:
            raise UsageError(error.replace("-p/--", ""))
        process.end = {"type": "end", "status": status, "error": error}
        *server, client = (launcher.spell(side.command) for side in sides)
        (process.run or process.end)["plan"] = {
            "variant": job.variant.label, "point": job.name, "repeat": repeat,
            "commands": {"client": client, "server": server[0] if server else None},
            "server_environment": printed_by(sides[0]).run.get("environment") if server else None,
            "fingerprint": job.fingerprint}
        return process

    def has_gpu(self, host: Host, variant: Variant) -> bool:
        trial = replace(host.command(TRIAL_PROGRAM, *TRIAL, *CUDA, "--stage", *JSON, "--local"),
                        environment=variant.environment)
        process = self.run(Job(variant, "", [trial]), 0)
        if process.failure:
            self.say(f"no GPU points on {host}: {process.failure}")
        return not process.failure

    def gpu_points(self, hosts: list[Host], variant: Variant) -> Iterator[Point]:
        found = {host: self.has_gpu(host, variant) for host in dict.fromkeys(hosts)}
        # The client sends, so it is named first.
        for pairing, server, client in (("host to GPU", CUDA, ()), ("GPU to host", (), CUDA),
                                        ("GPU to GPU", CUDA, CUDA)):
            if server and not found[hosts[0]] or client and not found[hosts[1]]:
                continue
            memory = Options((), server, client)
            trial = self.commands(hosts, variant, TRIAL_PROGRAM, Options(TRIAL) + memory)
            if why := self.run(Job(variant, "", trial), 0).failure:
                self.say(f"{pairing} is staged through host memory: {why}")
                pairing += " (staged)"
                memory = Options((), *((*side, "--stage") if side else ()
                                       for side in (server, client)))
            for point in GPU_POINTS:
                yield Point(f"{point.name}, {pairing}", point.program, point.options + memory)

    def jobs_of(self, variant: Variant) -> Iterator[Job]:
        settings, plan = self.settings, self.settings.plan
        programs = sorted({point.program for point in plan.points or HOST_POINTS})
        beside = os.path.dirname(os.path.realpath(sys.argv[0]))
        directories = [variant.directory] if variant.directory else [beside, ""]
        found = {name: self.launcher.host(name, programs, directories)
                 for name in dict.fromkeys((settings.server, settings.client))}
        hosts = [found[settings.server], found[settings.client]]
        sums = [self.launcher.run(host.command(
            "/bin/sh", "-c", CHECKSUMS, "sh", *(os.path.join(host.directory, p) for p in programs)),
            LOGIN_SECONDS).stdout.splitlines() for host in found.values()]
        for point in plan.points or (*HOST_POINTS, *self.gpu_points(hosts, variant)):
            commands = self.commands(hosts, variant, point.program,
                                     plan.options + point.options + variant.options)
            at = programs.index(point.program)
            # How ssh is called does not change the work.
            lines = [self.launcher.spell(replace(command, host=Host())) for command in commands]
            identity = (lines, list(found), [each[at:at + 1] for each in sums])
            yield Job(variant, point.name, commands,
                      hashlib.sha256(ascii(identity).encode()).hexdigest()[:16])

    def jobs(self) -> list[list[Job]]:
        """For each point, the jobs of its variants."""
        points: dict[str, list[Job]] = {}
        for variant in self.settings.plan.variants:
            for job in self.jobs_of(variant):
                points.setdefault(job.name, []).append(job)
        return list(points.values())


def is_unsupported(process: Process) -> bool:
    return (process.end or {}).get("status") == UNSUPPORTED
