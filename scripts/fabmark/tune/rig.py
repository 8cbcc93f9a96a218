"""Measuring one size with given settings, in a session that is restarted whenever it must be."""

import errno
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..errors import Error, Unavailable, UsageError
from ..launcher import Launcher
from ..output import Console
from ..results_yaml import Record
from . import knobs
from .knobs import Knob
from .samples import Sample, sample_of
from .session import Broken, Commands, Refused, Session

Settings = frozenset[tuple[str, str]]  # those that differ from the program's defaults
Environment = tuple[Knob, ...]
DEFAULTS: Settings = frozenset()

SAMPLE_SECONDS = 0.012
MOST_PASSES = 3
ROOM, WIDEST = 1024, 4096  # the window that a session has room for, unless it asks; and if it does
DAY = 86400.0  # with its defaults, the program is left to notice a stall itself
# A setting has stalled when it takes this long, and this many times as long as the defaults.
STALL_SECONDS, STALL_FACTOR = 2.0, 20


class Untunable(Error):
    """The program fails with its defaults."""
    status = 105


def spell_size(size: int) -> str:
    for suffix, unit in (("g", 1 << 30), ("m", 1 << 20), ("k", 1 << 10)):
        if size and size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def in_order(settings: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The window is first, since FI_MORE is refused without one."""
    return sorted(settings, key=lambda item: (item[0] != "window", item[0] != "slots", item))


def spell(settings: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"{name}={value}" for name, value in in_order(settings))


def refusal(program: str, failure: Broken) -> Error:
    kind = {1: UsageError, errno.ENODATA: Unavailable}.get(failure.status or 0, Untunable)
    hint = "; name other hosts with --server and --client" * ("takes no host" in str(failure))
    return kind(f"{program} does not run with its defaults: "
                f"{re.sub(f'^{re.escape(program)}: ', '', str(failure))}{hint}")


@dataclass(frozen=True)
class Survey:
    """What a first session tells."""
    began: float
    provider: str
    variables: dict[str, Record]
    knobs: list[Knob]
    sizes: list[int]
    result: Record  # any one, for what all sizes share

    @property
    def is_latency(self) -> bool:
        return "p50_usec" in self.result

    @property
    def slots(self) -> list[tuple[str, str]]:
        """The setting that holds the working set; none if the program's is fixed."""
        return [("slots", str(self.result["slots"]))] if "slots" in self.variables else []

    def is_free(self, name: str) -> bool:
        """Whether the program takes it, and the user left it alone."""
        variable = self.variables.get(name)
        return variable is not None and variable["settable"] and variable["source"] == "default"


def one_pass(variables: dict[str, Record]) -> dict[str, str]:
    """Nothing if the user said how long to measure."""
    is_free = all(variables[name]["source"] == "default"
                  for name in ("samples", "iterations", "duration"))
    return {"samples": "1"} if is_free else {}


def survey(launcher: Launcher, commands: Commands) -> Survey:
    began = time.monotonic()
    session = Session(launcher, commands, knobs.LOGGING)
    try:
        variables = {record["name"]: record for record in session.ask("list")}
        # Of the default sizes, the program leaves out what the provider cannot carry.
        results = session.measure(one_pass(variables), DAY)
        session.close()
    except Refused as error:
        raise Broken(str(error), 1) from error
    finally:
        session.abandon()
    provider = session.run["provider"]
    return Survey(began, provider, variables,
                  knobs.available(provider, [side.stderr for side in session.sides]),
                  sorted({result["size"] for result in results}), results[0])


class Rig:
    def __init__(self, launcher: Launcher, commands: Commands, found: Survey,
                 console: Console) -> None:
        self.launcher, self.commands, self.survey, self.console = launcher, commands, found, console
        self.session: Session | None = None
        self.environment: Environment = ()
        self.is_wide = False
        self.stage = ""
        self.began = found.began
        self.failed: set[tuple[Environment, int, Settings]] = set()
        self.brief: dict[int, dict[str, str]] = {}  # what keeps a size's measurement short
        self.patience: dict[int, float] = {}
        self.measured = self.disturbed = 0

    def restart(self) -> None:
        """The next measurement gets new processes."""
        if self.session:
            self.session.close()
        self.session = None

    def abandon(self) -> None:
        if self.session:
            self.session.abandon()
        self.session = None

    def pinned(self, settings: Settings) -> list[tuple[str, str]]:
        """The slots would follow the window, and a smaller working set is not the same work."""
        return in_order([*settings, *(self.survey.slots if "window" in dict(settings) else ())])

    def _open(self, environment: Environment, is_wide: bool) -> Session:
        """Not every provider has queues that deep, so only a session that needs them asks."""
        self.environment, self.is_wide = environment, is_wide
        room = ("-W", str(WIDEST), *(f"--{name}={value}" for name, value in self.survey.slots))
        client = self.commands.client.plus(*(room if is_wide else ()))
        return Session(self.launcher, replace(self.commands, client=client),
                       {knob.name: knob.value for knob in environment})

    def _run(self, environment: Environment, size: int, settings: dict[str, str],
             seconds: float) -> Record:
        needs_room = int(settings.get("window", 0)) > ROOM
        if environment != self.environment or needs_room > self.is_wide:
            self.restart()
        try:
            self.session = self.session or self._open(environment, needs_room)
            if self.is_wide:
                settings = {"window": str(self.survey.result["settings"]["window"]), **settings}
            if (provider := self.session.run["provider"]) != self.survey.provider:
                raise Broken(f"the provider became {provider}")
            began = time.monotonic()
            (result,) = self.session.measure({"size": str(size), **settings}, seconds)
        except Broken:
            self.abandon()
            raise
        lasted = time.monotonic() - began
        self.patience.setdefault(size, max(STALL_SECONDS, STALL_FACTOR * lasted))
        return result

    def _calibrate(self, size: int) -> dict[str, str]:
        """Passes keep the length that the program gives them, since that shapes the figure."""
        brief = one_pass(self.survey.variables)
        result = self._run(self.environment, size, brief, DAY)
        if brief:
            brief["samples"] = str(min(MOST_PASSES, 1 + int(SAMPLE_SECONDS / result["seconds"])))
            if self.survey.is_free("warmup") and result["iterations"] <= result["slots"]:
                brief["warmup"] = str(result["slots"])
        return brief

    def measure(self, environment: Environment, size: int, settings: Settings) -> Sample | None:
        """None for what the program refuses or does not survive, which is not tried again."""
        if (environment, size, settings) in self.failed:
            return None
        what = " ".join([*map(str, environment), spell(settings)]).strip()
        self.console.progress(f"{time.monotonic() - self.began:.0f} s, {self.stage}: "
                              f"{spell_size(size)} {what}")
        # One mishap with the defaults should not cost the whole search.
        for is_last in [True] if what else [False, True]:
            try:
                if size not in self.brief:
                    self.brief[size] = self._calibrate(size)
                result = self._run(environment, size,
                                   {**self.brief[size], **dict(self.pinned(settings))},
                                   self.patience[size] if what else DAY)
            except (Broken, Refused) as error:
                if is_last and not what:
                    raise Broken(f"at size {spell_size(size)}: {error}") from error
                if isinstance(error, Broken):
                    self.console.show([f"  {what or 'the defaults'} failed at size "
                                       f"{spell_size(size)}: {error}"])
                continue
            self.measured += 1
            self.disturbed += bool({"preempted", "shared-core"} & set(result["flags"]))
            return sample_of(result, time.monotonic())
        self.failed.add((environment, size, settings))
        return None
