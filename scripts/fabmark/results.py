"""Reading results files, and grouping the repeats of one measurement into a point.

    data = results.read(["dir", "old.yaml"])
    for point in data.points:
        point.variant, point.program, point.work["size"], point.estimate("mb_per_s")
"""

import contextlib
import functools
import gc
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import results_yaml, stats
from .errors import UsageError
from .output import read_text
from .results_yaml import Record
from .stats import Estimate

FORMAT = 1
TRUNCATED = "the last line is truncated; the rest was read"
SUFFIXES = (".jsonl", ".json", ".yaml", ".yml", ".txt", ".log", ".out")  # read in a directory
# The fields of a result that say what was done.
WORK = ("provider", "op", "direction", "size", "window", "slots", "threads", "verified",
        "client_memory", "server_memory", "pattern", "ranks")
# A result's own ci95_pct is about these.
RATES = ("mb_per_s", "total_mb_per_s", "usec_per_xfer", "mxfers_per_s")
# Variables that leave the work as it is, or that WORK covers.
INCIDENTAL = frozenset("""
    local persistent source port peer-port oob oob-address connections timeout rank iface
    exclude-iface explain av-name size iterations samples duration warmup config show-config sweep
    interactive format machine-readable output expect-error help version verify provider op
    direction window slots threads pattern ranks fabric domain""".split())
HOST_FACTS = ("name", "kernel", "cpu", "libfabric", "fabmark", "fabric", "domain")


def number(value: object) -> float | None:
    """None for anything but a number that sums and squares can hold."""
    return float(value) if isinstance(value, (int, float)) and abs(value) < 1e100 else None


def table(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


@dataclass(eq=False)
class Process:
    """One run of a program."""
    path: str
    line: int
    run: Record  # empty if it failed before its `run` record
    results: list[Record] = field(default_factory=list)
    end: Record | None = None  # None if it was cut short, and for -m output

    @property
    def plan(self) -> Record:
        """The labels of `fabmark measure`, or nothing."""
        return table(self.run.get("plan") or (self.end or {}).get("plan"))

    @property
    def variant(self) -> str:
        return str(self.plan.get("variant") or "")

    @property
    def name(self) -> str:
        return str(self.plan.get("point") or "")

    @property
    def program(self) -> str:
        return str(self.run.get("program") or "")

    @property
    def tool(self) -> str:
        """`fabmark`, `fabmark -m` or `fabtests -m`."""
        return str(self.run.get("tool", "fabmark"))

    @property
    def failure(self) -> str | None:
        if not self.end or not self.end.get("status"):
            return None
        return str(self.end.get("error") or f"exit status {self.end['status']}")

    def host(self, side: str) -> Record:
        return table(table(self.run.get("hosts")).get(side))

    @functools.cached_property
    def variables(self) -> Record:
        """Those that can change a figure, apart from the ones in WORK."""
        return {name: value for name, value in table(self.run.get("variables")).items()
                if name not in INCIDENTAL}

    @functools.cached_property
    def system(self) -> Record:
        """What it ran on, with keys such as "client libfabric" and "FI_TCP_NODELAY"."""
        facts = {f"{side} {fact}": self.host(side)[fact] for side in ("client", "server")
                 for fact in HOST_FACTS if self.host(side).get(fact) is not None}
        return {"tool": self.tool, **facts, **table(self.run.get("environment"))}


@dataclass(eq=False)
class Point:
    """The results of the same work in the same set-up."""
    variant: str  # these two are "" unless `fabmark measure` gave them
    name: str
    program: str
    work: Record  # every field of WORK; None if it is unknown
    varied: Record  # the other variables that a sweep changed, with their values here
    samples: list[tuple[Process, Record]] = field(default_factory=list)

    @property
    def process(self) -> Process:
        """The first; all have the same `variables` and `system`."""
        return self.samples[0][0]

    @property
    def flags(self) -> dict[str, int]:
        """Each flag that was raised, and on how many results."""
        raised = [str(flag) for _, result in self.samples for flag in items(result.get("flags"))]
        return {flag: raised.count(flag) for flag in dict.fromkeys(raised)}

    def values(self, metric: str) -> list[float]:
        """One for each process that has the field."""
        found: dict[Process, list[float]] = {}
        for process, result in self.samples:
            if (value := number(result.get(metric))) is not None:
                found.setdefault(process, []).append(value)
        return [sum(values) / len(values) for values in found.values()]

    def estimate(self, metric: str) -> Estimate | None:
        """The mean of a numeric field of the results, or None if none has it."""
        if not (values := self.values(metric)):
            return None
        has_own = metric in RATES and len(self.samples) == 1
        own = number(self.samples[0][1].get("ci95_pct")) if has_own else None
        return stats.estimate(values, own)


@dataclass
class Results:
    processes: list[Process]  # in the order read, with those that failed
    points: list[Point]  # in the order in which they first appear
    warnings: list[str]  # for the user, about what could not be read

    @property
    def failures(self) -> list[Process]:
        return [process for process in self.processes if process.failure]


def json_records(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Record | None]]:
    for at, line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        yield at, record if isinstance(record, dict) else None


def gather(path: str, records: Iterable[tuple[int, Record | None]],
           unread: list[int]) -> Iterator[Process]:
    current = None
    for at, record in records:
        kind = record.get("type") if record else None
        if record is None or kind == "result" and not (current and number(record.get("size"))
                                                       is not None):
            unread.append(at)
        elif kind == "run":
            if record.get("format") != FORMAT:
                raise UsageError(f"{path}:{at}: these results have format "
                                 f"{record.get('format')!r}; this fabmark reads format {FORMAT}")
            yield (current := Process(path, at, record))
        elif kind == "result" and current:
            current.results.append(record)
        elif kind == "end":
            if not current:
                yield (current := Process(path, at, {}))
            current.end, current = record, None


def read_file(path: str, warnings: list[str]) -> list[Process]:
    text = read_text("results", path)
    lines = [(at, line) for at, raw in enumerate(text.split("\n"), 1)
             if (line := raw.strip(" \t\r\ufeff"))]
    if re.search(r'^[ \t\ufeff]*\{.*"type": ?"(run|result|end)"', text, re.MULTILINE):
        records = json_records(lines)
    else:
        records = results_yaml.records(lines)
    unread: list[int] = []
    processes = list(gather(path, records, unread))
    if unread and unread[-1] == lines[-1][0]:
        warnings.append(f"{path}:{unread.pop()}: {TRUNCATED}")
    if unread:
        warnings.append(f"{path}:{unread[0]}: this line cannot be read"
                        + f", nor can {len(unread) - 1} more" * (len(unread) > 1))
    return processes


def files_in(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    try:
        names = [os.path.join(path, name) for name in sorted(os.listdir(path))]
    except OSError as error:
        raise UsageError(f"results {path!r}: {error.strerror}") from error
    return [name for name in names if name.lower().endswith(SUFFIXES) and os.path.isfile(name)]


def group(processes: Iterable[Process]) -> list[Point]:
    """A failed process counts with the results that it finished; each had its closing check."""
    points: dict[tuple[int, str], Point] = {}
    setups: dict[str, int] = {}
    for process in processes:
        labels = (process.variant, process.name, process.program)
        spelt = json.dumps([labels, process.variables, process.system], sort_keys=True)
        setup = setups.setdefault(spelt, len(setups))
        for result in process.results:
            work = [result.get(name) for name in WORK]
            settings = table(result.get("settings"))
            varied = {name: settings.get(name) for name in map(str, items(result.get("varied")))
                      if name not in WORK}
            # A session can change a setting without a sweep.
            key = setup, repr((work, varied, [value for name, value in settings.items()
                                              if name not in INCIDENTAL]))
            if not (point := points.get(key)):
                point = points[key] = Point(*labels, dict(zip(WORK, work)), varied)
            point.samples.append((process, result))
    return list(points.values())


def without_echoes(processes: list[Process]) -> list[Process]:
    """Both sides of a pair print the same figures, which are one measurement and not two."""
    def figures(process: Process) -> str:
        return repr([(result.get("seconds"), result.get("iterations"))
                     for result in process.results])

    servers = {process for process in processes
               if process.run.get("role") == "server" and process.results}
    seen = {figures(process) for process in processes if servers and process not in servers}
    return [p for p in processes if p not in servers or figures(p) not in seen]


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Records have no cycles, and searching them for some takes longer than parsing them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@without_collection()
def read(paths: Sequence["str | os.PathLike[str]"]) -> Results:
    """Takes files and directories. Raises UsageError for one that holds no run at all."""
    files: dict[str, list[Process]] = {}
    warnings: list[str] = []
    for path in (os.fspath(each) for each in paths):
        names = {os.path.realpath(name): name for name in files_in(path)}
        files |= {real: read_file(name, warnings) for real, name in names.items()
                  if real not in files}
        if not any(files[real] for real in names):
            raise UsageError(f"{path!r} holds no results; expected what --output, --format json "
                             "or -m gives, or the directory of 'fabmark measure'")
    processes = without_echoes([process for each in files.values() for process in each])
    return Results(processes, group(processes), warnings)
