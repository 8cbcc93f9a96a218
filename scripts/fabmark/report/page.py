"""Filling the template. Long lists are cut, and the page says where."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jinja2

from ..output import printable
from ..resources import text_of, version
from ..results import Point, Process
from ..results_yaml import Record
from . import export, summary, system, words
from .charts import MOST_CHARTS, MOST_LISTED, Chart
from .curves import Curve, Study, Test, grouped, size_of

MOST_ROWS = 3000  # in all tables of data together
UNSUPPORTED = 61


@dataclass(frozen=True)
class Setback:
    """Processes that ended badly in the same way."""
    variant: str
    process: Process
    count: int

    @property
    def outcome(self) -> str:
        if not self.process.end:
            return "Cut short"
        return "Not supported" if self.process.end.get("status") == UNSUPPORTED else "Failed"


def setbacks(study: Study) -> list[Setback]:
    # Saved -m output has no end to lack.
    ended_badly = [(variant, process) for variant, process in study.processes
                   if process.failure or not process.end and process.tool == "fabmark"]
    found = [Setback(*alike[0], len(alike)) for alike in grouped(
        ended_badly, lambda each: (each[0], each[1].name, each[1].program, each[1].failure))]
    return sorted(found, key=lambda setback: setback.outcome == "Not supported")


def checking(point: Point) -> str:
    if point.work["verified"]:
        return "every byte"
    return "none" if point.process.tool.startswith("fabtests") else "closing window"


def tabulated(study: Study) -> Iterator[tuple[Test, Curve, list[Point]]]:
    room = MOST_ROWS
    for test in study.tests:
        for curve in test.curves:
            if room > 0:
                yield test, curve, curve.points[:room]
            room -= max(len(curve.points), 10)


def flagged(study: Study, flag: str) -> str:
    return words.listing((f"{test.title} ({curve.label})" for test in study.tests
                          for curve in test.curves
                          if any(flag in point.flags for point in curve.points)), 3)


def slowest(point: Point, most: int) -> list[Record]:
    rates = summary.pair_rates(point)
    median = statistics.median(rates.values()) if rates else 0
    return [{"ranks": f"{ends[0]} → {ends[1]}", "rate": rate,
             "hosts": " → ".join(filter(None, (summary.rank_host(point.process, r) for r in ends))),
             "share": f"{rate / median:.0%}" if median else words.UNKNOWN}
            for ends, rate in itertools.islice(rates.items(), most)]


def context(study: Study) -> Record:
    digests = {curve: summary.digest(test, curve) for test in study.tests for curve in test.curves}
    processes = [process for _, process in study.processes]
    days = sorted({str(p.run["started"])[:10] for p in processes if p.run.get("started")})
    counts = [len({process for process, _ in point.samples}) for point in study.points]
    problems = setbacks(study)
    outcomes: Counter[str] = Counter()
    for setback in problems:
        outcomes[setback.outcome] += setback.count
    return {
        "digests": digests, "headlines": summary.headlines(study, digests),
        "days": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "hosts": words.listing((str(name) for p in processes for side in system.SIDES
                                if (name := p.host(side).get("name"))), 4),
        "same_host": {bool(p.run["same_host"]) for p in processes if "same_host" in p.run},
        "files": words.listing(p.path.rpartition("/")[2] for p in processes),
        "results": sum(len(point.samples) for point in study.points),
        "repeats": "–".join(map(str, sorted({min(counts, default=0), max(counts, default=0)}))),
        "single": counts.count(1), "flagged_points": sum(bool(p.flags) for p in study.points),
        "checks_made": Counter(map(checking, study.points)),
        "setbacks": problems, "outcomes": outcomes,
        "warnings": [text for each in study.sources.values() for text in each.warnings],
        "facts": system.facts(study), "tables": list(tabulated(study)),
        "downloads": [export.download("points.csv", export.points_csv(study)),
                      export.download("results.csv", export.results_csv(study))]}


def render(study: Study, charts: list[Chart], conformance: Sequence[Record], title: str,
           anonymous: bool) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: text_of(f"report/{name}")), autoescape=True,
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(figure=words.figure, size=words.size, spread=words.spread,
                             counted=words.count)
    templates.globals.update(
        most=MOST_LISTED, most_charts=MOST_CHARTS, meanings=words.FLAGS, size_of=size_of,
        percentile=summary.percentile, commands=export.commands, rank_hosts=system.rank_hosts,
        checking=checking, flagged=flagged, slowest=slowest)
    return printable(templates.get_template("page.html").render(
        context(study), study=study, charts=charts[:MOST_CHARTS], chart_count=len(charts),
        conformance=conformance, title=title, anonymous=anonymous, version=version()))
