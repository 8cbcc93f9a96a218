"""Measure device-to-device rates, and what they are compared with, in interleaved rounds."""

import json
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

import processes
import suites
from borrowed import Refusal, parse_fabmark, parse_fabtests, two_cpus
from processes import Failed
from suites import Settings
from tally import Tally, explain

PROGRAMS = ("fi_rma_bw", "fi_rdm_tagged_bw", "fi_rdm_tagged_pingpong")
SIZES = (64, 4096, 65536, 1048576)
ROUNDS = 5
MEMCPY = ("cudaMemcpy", "")

Rates = dict[str, list[float]]  # MB/s at each of SIZES, under the name of a column
Run = tuple[str, str]  # who runs, and the label of the comparison
Samples = dict[Run, list[Rates]]


@dataclass(frozen=True)
class Comparison:
    path: str
    program: str
    verify: bool = False

    @property
    def label(self) -> str:
        return f"rate {self.path} {self.program}" + " -v" * self.verify


def comparisons(settings: Settings) -> list[Comparison]:
    programs = PROGRAMS[:1] if settings.quick else PROGRAMS
    return [Comparison(path, program, verify)
            for path, verify in (("direct", False), ("direct", True), ("staged", False))
            for program in programs if not (settings.quick and verify)]


def seconds_per_size(settings: Settings) -> float:
    return 0.01 if settings.quick else 0.1


def pinned(memory: str) -> tuple[str, str]:
    """The server's flags and the client's."""
    try:
        server, client = two_cpus()
    except Refusal:
        return memory, memory
    return f"{memory} --pin-core {server}", f"{memory} --pin-core {client}"


def time_fabmark(settings: Settings, program: str, flags: str, memory: str) -> Rates:
    flags += f" {suites.size_option(SIZES)} --duration {seconds_per_size(settings)}"
    sides = suites.run_fabmark(settings.fabmark / program, flags + " -w 64" * settings.quick,
                               *pinned(memory))
    with suites.reading(sides):
        return {"MB/s": [size / parse_fabmark(size, sides[-1].stdout) for size in SIZES]}


def time_fabtests(settings: Settings, program: Path, flags: str, verify: bool) -> Rates:
    # Whole windows, so that the clock starts with nothing in flight. Its checking is slow.
    counts = "-I 256 -w 64" if verify or settings.quick else "-I 4096 -w 256"
    sides = suites.run_fabtests(program, f"{flags} {suites.size_option(SIZES)} {counts}",
                                *pinned(settings.on_device))
    # In fi_rma_bw each side times only its own direction, and one may starve the other.
    timed = sides if program.name == "fi_rma_bw" else sides[-1:]

    def usec(size: int, output: str) -> float:
        line, = (line for line in output.splitlines() if f"xfer_size: {size}," in line)
        return parse_fabtests(size, line)

    with suites.reading(sides):
        return {"MB/s": [size / max(usec(size, side.stdout) for side in timed) for size in SIZES]}


def time_memcpy(settings: Settings) -> Rates:
    arguments = (Path(__file__).with_name("memcpy.py"), settings.device,
                 seconds_per_size(settings) / 2, *SIZES)
    sides = processes.run([[sys.executable, *map(str, arguments)]])
    with suites.reading(sides):
        return dict(json.loads(sides[0].stdout))


def timers(settings: Settings, comparison: Comparison) -> dict[str, Callable[[], Rates]]:
    program = comparison.program
    fabmark = partial(time_fabmark, settings, program)
    if comparison.path == "staged":
        # One way only: both sides use the same PCIe link, which two ways would load twice.
        flags = "-p tcp" + " --direction uni" * (program == "fi_rma_bw")
        return {"fabmark": partial(fabmark, flags, settings.staged),
                "host": partial(fabmark, flags, "")}
    flags = f"-p {settings.direct_provider}" + " -v" * comparison.verify
    # fabtests streams messages from one buffer. Checking needs one for each message in flight.
    slots = " --slots 1" * (program == "fi_rdm_tagged_bw" and not comparison.verify)
    found: dict[str, Callable[[], Rates]] = {
        "fabmark": partial(fabmark, flags + slots, settings.on_device)}
    if settings.fabtests:
        found["fabtests"] = partial(time_fabtests, settings, settings.fabtests / program, flags,
                                    comparison.verify)
    return found


def measure(settings: Settings, chosen: list[Comparison], tally: Tally, deadline: float) -> Samples:
    """A run that fails is dropped with its samples. Only fabmark's count in the tally."""
    runs = {(who, comparison.label): timer for comparison in chosen
            for who, timer in timers(settings, comparison).items()}
    runs[MEMCPY] = partial(time_memcpy, settings)
    samples: Samples = {run: [] for run in runs}
    for number in range(1 if settings.quick else ROUNDS):
        start = time.monotonic()
        for who, label in list(samples)[::-1 if number % 2 else 1]:
            try:
                samples[who, label].append(runs[who, label]())
            except Failed as problem:
                del samples[who, label]
                if who in ("fabmark", "host"):
                    tally.add(label + " on host memory" * (who == "host"), problem)
                else:
                    explain(f"Note: {who} is left out of {label or 'the tables'}", problem)
        took = time.monotonic() - start
        print(f"Round {number + 1} took {took:.0f} s.")
        if time.monotonic() + took > deadline:
            break
    for who, label in samples:
        if who == "fabmark":
            tally.add(label, None)
    return samples
