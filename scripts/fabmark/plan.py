"""What `fabmark measure` runs: the default plan, or one from a TOML file."""

import difflib
import os
import re
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .errors import UsageError
from .output import read_text

Words = tuple[str, ...]

REPEATS = 6
MOST_REPEATS = 1000
# Short processes, since more of them narrow an interval faster than longer ones do.
DEFAULT_OPTIONS = ("-S", "l:8,64,256,1k,4k,16k,64k,256k,1m", "--duration", "0.05",
                   "--pin-core", "auto")
# These would take the results away from `measure`, or keep the peers from meeting.
RESERVED = re.compile(r"-[mh]|-[BPEbO].*|--(format|machine-readable|output|local|persistent|port|"
                      r"peer-port|oob|oob-address|interactive|expect-error|show-config|help|"
                      r"version)(=.*)?")


@dataclass(frozen=True)
class Options:
    both: Words = ()
    server: Words = ()
    client: Words = ()

    def __add__(self, other: "Options") -> "Options":
        return Options(self.both + other.both, self.server + other.server,
                       self.client + other.client)


@dataclass(frozen=True)
class Point:
    name: str
    program: str
    options: Options


@dataclass(frozen=True)
class Variant:
    label: str = ""
    provider: str | None = None
    options: Options = Options()
    environment: dict[str, str] = field(default_factory=dict)
    directory: str | None = None


@dataclass(frozen=True)
class Plan:
    title: str | None = None
    repeats: int = REPEATS
    options: Options = Options(DEFAULT_OPTIONS)
    points: tuple[Point, ...] = ()  # none stands for the default ones
    variants: tuple[Variant, ...] = (Variant(),)


def point(name: str, command: str) -> Point:
    program, *words = command.split()
    return Point(name, program, Options(tuple(words)))


HOST_POINTS = (
    point("message latency", "fi_rdm_pingpong"),
    point("write latency", "fi_rma_pingpong -o write"),
    point("read latency", "fi_rma_pingpong -o read"),
    *(point(f"{name} bandwidth, {way}", f"{command} --direction {direction}")
      for name, command in (("message", "fi_rdm_bw"), ("write", "fi_rma_bw -o write"),
                            ("read", "fi_rma_bw -o read"))
      for way, direction in (("one-way", "uni"), ("two-way", "bi"))))
# Measured for each pairing of host and GPU memory.
GPU_POINTS = (point("message latency", "fi_rdm_pingpong"),
              point("write bandwidth, one-way", "fi_rma_bw -o write --direction uni"))


def allowed(where: str, words: Iterable[str]) -> Words:
    for word in (words := tuple(words)):
        if RESERVED.fullmatch(word):
            raise UsageError(f"{where}: {word} cannot be given, as fabmark measure starts the "
                             "peers and collects their output")
    return words


def count_repeats(where: str, value: object) -> int:
    text = str(value).strip()
    if not re.fullmatch("[0-9]{1,4}", text) or not 1 <= int(text) <= MOST_REPEATS:
        raise UsageError(f"{where} {value!r}: expected a number from 1 to {MOST_REPEATS}")
    return int(text)


class Section:
    """A table of the file. Keys may be in any case, and have - or _."""

    def __init__(self, where: str, table: dict[str, Any], *keys: str) -> None:
        self.where = where
        self.table = {key.lower().replace("-", "_"): value for key, value in table.items()}
        if len(self.table) < len(table):
            raise UsageError(f"{where}: a key is given twice, in different spellings")
        known = [*keys, "options", "server_options", "client_options"]
        for key in self.table:
            if key not in known:
                near = difflib.get_close_matches(key, known, 1)
                raise UsageError(f"{where}: unknown key {key!r}; " + (
                    f"did you mean {near[0]!r}?" if near else f"there is: {', '.join(known)}"))

    def refusal(self, key: str, expected: str) -> UsageError:
        return UsageError(f"{self.where}: {key}: expected {expected}")

    def scalar(self, key: str, value: object) -> str:
        if not isinstance(value, (str, int, float)) or "\0" in str(value):
            raise self.refusal(key, "text")
        return str(int(value) if isinstance(value, bool) else value)

    def text(self, key: str) -> str | None:
        return self.scalar(key, self.table.get(key, "")).strip() or None

    def words(self, key: str) -> Words:
        value = self.table.get(key, [])
        try:
            words = [self.scalar(key, word) for word in value] if isinstance(value, list) \
                else shlex.split(self.scalar(key, value))
        except ValueError as error:
            raise UsageError(f"{self.where}: {key}: {error}") from error
        return allowed(f"{self.where}: {key}", words)

    def options(self) -> Options:
        return Options(*map(self.words, ("options", "server_options", "client_options")))

    def environment(self) -> dict[str, str]:
        table = self.table.get("environment", {})
        if not isinstance(table, dict) or not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
                                                  for name in table):
            raise self.refusal("environment", 'a table such as { FI_TCP_NODELAY = "0" }')
        return {name: self.scalar(name, value) for name, value in table.items()}

    def sections(self, key: str, *keys: str) -> list["Section"]:
        tables = self.table.get(key, [])
        if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise self.refusal(key, f"sections headed [[{key}]]")
        return [Section(f"{self.where}: {key} {number}", table, *keys)
                for number, table in enumerate(tables, 1)]


def read_point(section: Section) -> Point:
    program, options = section.text("program") or "", section.options()
    if not re.fullmatch(r"\w[\w.-]*", program):
        raise section.refusal("program", "a benchmark's name alone, such as fi_rma_bw")
    return Point(section.text("name") or shlex.join([program, *options.both]), program, options)


def read_variant(section: Section, folder: str) -> Variant:
    if not (label := section.text("label") or section.text("provider")):
        raise section.refusal("label", "a name for this variant")
    directory = section.text("programs")
    # What does not exist here may exist on the other hosts, and stays as it was typed.
    if directory and os.path.isdir(here := os.path.join(folder, os.path.expanduser(directory))):
        directory = os.path.abspath(here)
    return Variant(label, section.text("provider"), section.options(), section.environment(),
                   directory)


def read(path: str) -> Plan:
    try:
        top = Section(path, tomllib.loads(read_text("--plan", path)),
                      "title", "repeats", "point", "variant")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from error
    points = tuple(map(read_point, top.sections("point", "name", "program")))
    variants = tuple(read_variant(section, os.path.dirname(path)) for section in
                     top.sections("variant", "label", "provider", "environment", "programs"))
    for kind, names in (("point", [each.name for each in points]),
                        ("variant", [each.label for each in variants])):
        if len(set(names)) < len(names):
            raise UsageError(f"{path}: more than one {kind} is called "
                             f"{max(names, key=names.count)!r}")
    defaults = Options(() if points or "options" in top.table else DEFAULT_OPTIONS)
    return Plan(top.text("title"),
                count_repeats(f"{path}: repeats", top.table.get("repeats", REPEATS)),
                defaults + top.options(), points, variants or (Variant(),))
