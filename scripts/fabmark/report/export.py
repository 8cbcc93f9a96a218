"""The data as CSV."""

import base64
import csv
import functools
import gzip
import io
import shlex
from collections.abc import Iterable, Iterator, Sequence

from ..output import printable
from ..results import WORK, Process, items, table
from .curves import Study
from .summary import PERCENTILES, percentile

METRICS = ("mb_per_s", "usec_per_xfer", "mxfers_per_s")
MEASURED = (*METRICS, "total_mb_per_s", "ci95_pct", "iterations", "seconds", "samples",
            *PERCENTILES, "lost", "register_usec", "release_usec", "delivery_proof",
            "core_distance_ns", "client_cpu_pct", "server_cpu_pct")
LARGEST_PLAIN = 500_000  # bytes; a longer file is embedded with gzip


def commands(process: Process) -> dict[str, str]:
    """By side."""
    planned = table(process.plan.get("commands"))
    typed = {str(process.run.get("role", "client")): shlex.join(map(str, items(
        process.run.get("command"))))}
    return {side: str(line) for side in ("server", "client")
            if (line := (planned or typed).get(side))}


@functools.lru_cache(4096)
def as_text(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)


def as_csv(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    # Some spreadsheets split at semicolons too, as in "tcp;ofi_rxm", so all text is quoted.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(heading)
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row]
                     for row in rows)
    return text.getvalue()


def points_csv(study: Study) -> str:
    def rows() -> Iterator[list[object]]:
        for test, curve, point in ((test, curve, point) for test in study.tests
                                   for curve in test.curves for point in curve.points):
            means = [point.estimate(metric) for metric in METRICS]
            figures = [value for mean in means
                       for value in ((mean.mean, mean.ci95_pct) if mean else (None, None))]
            figures += [percentile(point, name) if test.is_timed else None for name in PERCENTILES]
            first = next(filter(None, means), None)
            yield [test.title, curve.label, point.program, *point.work.values(),
                   first and first.processes, first and first.basis,
                   *(value and float(f"{value:.6g}") for value in figures), " ".join(point.flags)]

    return as_csv(["test", "variant", "program", *WORK, "processes", "interval",
                   *(metric + suffix for metric in METRICS for suffix in ("", "_ci95_pct")),
                   *PERCENTILES, "flags"], rows())


def results_csv(study: Study) -> str:
    @functools.cache
    def origin(process: Process) -> list[object]:
        lines = commands(process)
        return [process.run.get("started"), process.plan.get("repeat"), process.failure,
                process.host("client").get("name"), process.host("server").get("name"),
                lines.get("client"), lines.get("server")]

    return as_csv(
        ["test", "variant", "program", *WORK, *MEASURED, "flags", "started", "repeat",
         "later_failure", "client", "server", "client_command", "server_command"],
        ([test.title, curve.label, point.program, *point.work.values(), *map(result.get, MEASURED),
          " ".join(map(str, items(result.get("flags")))), *origin(process)]
         for test in study.tests for curve in test.curves for point in curve.points
         for process, result in point.samples))


def download(name: str, text: str) -> dict[str, str]:
    data, kind = text.encode(), "text/csv;charset=utf-8"
    if len(data) > LARGEST_PLAIN:
        name, data, kind = f"{name}.gz", gzip.compress(data, 6, mtime=0), "application/gzip"
    return {"name": name, "url": f"data:{kind};base64,{base64.b64encode(data).decode()}"}
