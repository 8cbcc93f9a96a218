"""fabmark compare, from its arguments to its exit status."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NoReturn

from . import compare_score, results
from .cli import complain
from .compare_pairs import Difference, pair_up, system_differences
from .compare_score import Row, Rules
from .errors import UsageError
from .output import printable, write
from .results import Point, Process, Results
from .results_yaml import Record

THRESHOLD_PCT, SPREAD_PCT = 5, 5
UNITS = {"mb_per_s": "MB/s", "usec_per_xfer": "usec"}
VERDICTS = ("slower", "faster", "same", "inconclusive", "unlike", "only old", "only new")
UNSCORED = ("unlike", "only old")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see 'fabmark compare --help'")


def fraction(text: str) -> float:
    match = re.fullmatch(r"\s*(\d{1,2}(\.\d*)?|\.\d+)\s*%?\s*", text, re.ASCII)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r}: expected a percentage below 100, such as 5")
    return float(match[1]) / 100


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="fabmark compare", description="Gives each point's change of speed, its "
                    "interval and a verdict.", epilog="The exit status is 1 for a regression. "
                    "See fabmark-measure(7).")
    add = parser.add_argument
    add("old", metavar="OLD", help="a results file, saved -m output, or a directory of them")
    add("new", metavar="NEW", nargs="?", help="the same; OLD again if --variants is given")
    add("--threshold", metavar="PERCENT", type=fraction, default=THRESHOLD_PCT / 100,
        help=f"the least change that matters ({THRESHOLD_PCT})")
    add("--variants", metavar=("OLD", "NEW"), nargs=2, help="compare two variants of a plan")
    add("--ignore", metavar="NAMES", action="append", default=[],
        help="score points although these differ, such as provider,huge-pages")
    add("--spread", metavar="PERCENT", type=fraction, default=SPREAD_PCT / 100,
        help="the standard deviation between processes, where too few were run to show it "
        f"({SPREAD_PCT})")
    add("--strict", action="store_true", help="also fail if an old point was not scored")
    add("--format", type=str.lower, choices=("table", "json"), default="table")
    options = parser.parse_intermixed_args(arguments)
    if options.new is None and not options.variants:
        parser.error("NEW is needed, or --variants")
    return options


def load(path: str) -> Results:
    data = results.read([path])
    for warning in data.warnings:
        complain(printable(warning))
    return data


def only_variant(data: Results, path: str, wanted: str) -> Results:
    labels = dict.fromkeys(process.variant for process in data.processes)
    alike = [label for label in labels if label.lower() == wanted.strip().lower()]
    if wanted not in labels and len(alike) != 1:
        raise UsageError(f"--variants: {path} has no {wanted!r}; it has: "
                         f"{', '.join(map(repr, labels))}")
    label = wanted if wanted in labels else alike[0]
    return Results([each for each in data.processes if each.variant == label],
                   [each for each in data.points if each.variant == label], [])


def new_failures(old: Results, new: Results, by_variant: bool) -> list[Process]:
    """What no longer runs has regressed too. A failure without labels is matched by nothing."""
    def key(process: Process) -> tuple[str, str]:
        return process.variant * by_variant, process.name or process.program

    known = set(map(key, old.failures))
    planned = {key(process) for process in old.processes}
    return list({key(process): process for process in new.failures if key(process) not in known
                 and (key(process) in planned or not process.plan)}.values())


def title(point: Point) -> str:
    work = [str(point.work[name]) for name in ("provider", "op", "direction", "pattern")
            if point.work[name] not in (None, "pingpong")]
    work += [f"{name} {point.work[name]}" for name in ("window", "slots", "threads", "ranks")
             if point.work[name] not in (None, 1)]
    work += [f"{name}={value}" for name, value in point.varied.items()]
    return ": ".join(filter(None, [point.variant, point.name, ", ".join([point.program, *work])]))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def percent(change: float | None) -> str:
    return "-" if change is None else "+inf" if change > 100 else f"{change:+.1%}"


def table_lines(rows: list[Row]) -> Iterator[str]:
    layout = "{:>10} {:>11} {:>11} {:>6} {:>8} {:>19}  {:<12}  {}"
    curves: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        curves.setdefault((title(row.pair.point), UNITS[row.metric]), []).append(row)
    for (heading, unit), curve in curves.items():
        yield heading
        yield layout.format("bytes", f"old {unit}", f"new {unit}", "runs", "speed", "interval",
                            "verdict", "")
        for row in curve:
            yield layout.format(
                row.pair.point.work["size"], figure(row.old), figure(row.new),
                "{}/{}".format(*row.processes), percent(row.change),
                " to ".join(map(percent, row.interval or [None])), row.verdict,
                "; ".join([*map(str, row.differences), *row.notes]))
        yield ""


def closing_lines(rows: list[Row], changed: list[Difference], failed: list[Process],
                  rules: Rules) -> Iterator[str]:
    yield from (f"changed: {each}" for each in changed)
    if unlike := dict.fromkeys(each.name for row in rows for each in row.differences):
        yield f"not scored where these differ: {', '.join(unlike)} (see --ignore)"
    if any("spread assumed" in row.notes for row in rows):
        yield (f"with so few runs, a spread of {100 * rules.spread:g}% between processes is "
               "assumed; 'fabmark measure' repeats them")
    for process in failed:
        where = " / ".join(filter(None, [process.variant, process.name or process.program]))
        yield f"failed in NEW: {where or process.path}: {process.failure}"
    counts = Counter(row.verdict for row in rows)
    yield (", ".join(f"{counts[each]} {each}" for each in VERDICTS if counts[each])
           + f" (threshold {100 * rules.threshold:g}%; the intervals hold together at 95%)")


def as_record(row: Row) -> Record:
    point = row.pair.point
    return {"type": "change", "variant": point.variant, "point": point.name,
            "program": point.program, **point.work, "varied": point.varied, "metric": row.metric,
            "old": row.old, "new": row.new, "processes": row.processes,
            "change_pct": None if row.change is None else 100 * row.change,
            "interval_pct": row.interval and [100 * each for each in row.interval],
            "verdict": row.verdict, "differences": [each._asdict() for each in row.differences],
            "notes": row.notes}


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    old = load(options.old)
    new = old if options.new is None else load(options.new)
    if options.variants:
        old = only_variant(old, options.old, options.variants[0])
        new = only_variant(new, options.new or options.old, options.variants[1])
    ignored = ",".join(options.ignore).lower().replace("_", "-").replace(",", " ").split()
    rules = Rules(options.threshold, options.spread, frozenset(ignored))
    pairs = list(pair_up(old.points, new.points))
    failed = new_failures(old, new, not options.variants)
    if not failed and not any(pair.old and pair.new for pair in pairs):
        raise UsageError("OLD and NEW have no point in common: none has the same variant, "
                         "program, operation and size")
    rows = compare_score.score(pairs, rules)
    changed = list({str(each): each for pair in pairs if pair.old and pair.new
                    for each in system_differences(pair.old.process, pair.new.process)}.values())
    counts = Counter(row.verdict for row in rows)
    status = int(bool(counts["slower"] or failed
                      or options.strict and any(counts[each] for each in UNSCORED)))
    if options.format == "json":
        end = {"type": "end", "status": status, "verdicts": counts,
               "changed": [each._asdict() for each in changed],
               "failed": [{"variant": each.variant, "point": each.name or each.program,
                           "error": each.failure} for each in failed]}
        lines = [json.dumps(record) for record in (*map(as_record, rows), end)]
    else:
        lines = [printable(line.rstrip()) for line in
                 (*table_lines(rows), *closing_lines(rows, changed, failed, rules))]
    write(sys.stdout, "".join(f"{line}\n" for line in lines))
    if not any(row.interval for row in rows):
        complain("no point could be scored")
    return status
