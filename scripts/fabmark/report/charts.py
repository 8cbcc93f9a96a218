"""Which charts a report has, and their files."""

import functools
import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style  # type: ignore[import]

from ..errors import OutputError
from ..output import replacing
from . import plots, words
from .curves import Curve, Study, Test, size_of
from .plots import STYLES, Line
from .summary import pair_rates

MOST_CHARTS = 40
MOST_LISTED = 50  # curves of a test, and entries in any list of the page
MOST_BARS = 25
LOOK = {
    "font.size": 9, "font.family": "sans-serif", "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#8a929c",
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "#e3e6ea", "grid.linewidth": 0.6,
    "axes.titlesize": 10, "axes.titleweight": "bold", "axes.titlelocation": "left",
    "text.color": "#1c2430", "axes.labelcolor": "#454f5c", "xtick.color": "#454f5c",
    "ytick.color": "#454f5c", "xtick.labelsize": 8, "ytick.labelsize": 8, "legend.frameon": False}


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    test: Test | None  # None for the overview
    draw: Callable[[], Any]
    mapped: Curve | None = None  # if it is the heat map of this curve's largest size

    def image(self, form: str, is_alone: bool) -> bytes:
        """A file of its own has a title, and carries its letters as shapes."""
        look = LOOK | {"svg.hashsalt": self.name, "svg.fonttype": "path" if is_alone else "none"}
        with matplotlib.style.context(["default", look]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure, data = self.draw(), io.BytesIO()
            if is_alone and self.test:
                figure.text(0.01, 1.02, plots.short(self.title, 100), size=12, weight="bold")
            blank = ("Creator", "Date", "Format", "Type") if form == "svg" else ("Software",)
            figure.savefig(data, format=form, dpi=160, metadata=dict.fromkeys(blank),
                           bbox_inches="tight" if is_alone else None)
        return data.getvalue()

    def inline(self) -> str:
        text = self.image("svg", False).decode()
        # Groups have the same names in every chart, and nothing refers to them.
        return re.sub(r'<g id="[^"]*">', "<g>", re.sub(r"\n\s*", " ", text[text.index("<svg"):]))


def overview(study: Study, styles: dict[str, int]) -> list[list[Line]]:
    """A panel each for latency and bandwidth: of one variant's tests, or of one test's variants."""
    panels = []
    for kind in ("latency", "bandwidth"):
        tests = [test for test in study.tests if test.work.kind == kind
                 and any(len(curve.points) > 1 for curve in test.curves)]
        if len(tests) > 1 and len({c.label for test in tests for c in test.curves}) == 1:
            panels.append([Line(test, test.curves[0], test.title.replace(f" {kind}", "") + (
                ", whole" if test.is_timed and not test.is_round_trip else ""), style)
                           for style, test in enumerate(tests[:len(STYLES)])])
        elif tests:
            test = max(tests, key=lambda test: len({curve.variant for curve in test.curves}))
            panels.append(lines_of(test, test.curves[:len(STYLES)], styles))
    return panels


def lines_of(test: Test, curves: list[Curve], styles: dict[str, int]) -> list[Line]:
    has_looks = len(curves) <= len(STYLES)
    return [Line(test, curve, curve.label, styles.get(curve.label, index if has_looks else 0))
            for index, curve in enumerate(curves)]


def plan(study: Study) -> list[Chart]:
    """Every chart, not yet drawn. Each test's first comes before any test's second."""
    labels = list(dict.fromkeys(curve.label for curve in study.curves))
    # A variant keeps its look from chart to chart, if there are looks enough.
    styles = {label: at for at, label in enumerate(labels) if len(labels) <= len(STYLES)}
    ranked = []
    if panels := overview(study, styles):
        ranked.append((0, Chart("overview", "Overview", None,
                                functools.partial(plots.overview, panels))))
    for number, test in enumerate(study.tests[:MOST_CHARTS], 1):
        name = f"{number:02}-{re.sub('[^a-z0-9]+', '-', test.title.lower())[:80].strip('-')}"
        step = MOST_BARS if test.has_one_size and not test.is_timed else len(STYLES)
        curves = test.curves[:MOST_LISTED]
        for part, at in enumerate(range(0, len(curves), step)):
            lines = lines_of(test, curves[at:at + step], styles)
            ranked.append((part, Chart(name + f"-{part + 1}" * (part > 0), test.title, test,
                                       functools.partial(plots.test_chart, lines))))
        for part, curve in enumerate(curves):
            if rates := pair_rates(point := curve.points[-1]):
                title = f"{test.title}: {curve.label} at {words.size(size_of(point))}"
                ranked.append((part, Chart(f"{name}-pairs-{part + 1}", title, test,
                                           functools.partial(plots.heat_map, rates), curve)))
    return [chart for _, chart in sorted(ranked, key=lambda each: each[0])]


def save_all(charts: list[Chart], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for chart in charts[:MOST_CHARTS]:
            for form in ("svg", "png"):
                with replacing(str(folder / f"{chart.name}.{form}"), chart.image(form, True)):
                    pass
    except OSError as error:
        raise OutputError(f"cannot write to {folder}: {error.strerror}") from error
