"""Drawing. Every line differs from the others in colour, marker and dashes alike."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from matplotlib import ticker  # type: ignore[import]
from matplotlib.colors import LinearSegmentedColormap  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]
from matplotlib.lines import Line2D  # type: ignore[import]
from matplotlib.patches import Rectangle  # type: ignore[import]
from matplotlib.transforms import offset_copy  # type: ignore[import]

from ..output import printable
from ..results import Point
from . import words
from .curves import Curve, Test, grouped, size_of
from .summary import Reading, distribution, readings

# The palette of Okabe and Ito for colour-blind readers, without its faint yellow.
STYLES = [("#0072b2", "o", "-"), ("#d55e00", "s", (0, (5, 1.5))), ("#009e73", "^", (0, (1, 1.2))),
          ("#222222", "D", (0, (6, 1.5, 1, 1.5))), ("#cc79a7", "v", (0, (2.5, 1.5))),
          ("#e69f00", "P", (0, (9, 2))), ("#56b4e9", "X", (0, (4, 1.2, 1, 1.2, 1, 1.2)))]
# One hue, so that lightness alone carries the rate; white is left for pairs without one.
SHADES = LinearSegmentedColormap.from_list("rate", ["#06203f", "#2f7bb8", "#cfe3f3"])
# In inches.
WIDTH, PANEL, LEFT, TOP, BELOW, LEGEND_ROW, BAR = 9.0, 2.3, 0.72, 0.32, 0.55, 0.2, 0.34
MOST_MARKERS = 200  # of a line; a denser one gets a few, and a band for its intervals


@dataclass(frozen=True)
class Line:
    test: Test
    curve: Curve
    label: str
    style: int

    def look(self) -> dict[str, Any]:
        colour, marker, dashes = STYLES[self.style]
        return {"color": colour, "marker": marker, "linestyle": dashes, "linewidth": 1.5,
                "markersize": 4.5}


def short(text: str, most: int) -> str:
    """The end stays, as labels tend to differ there."""
    text = printable(" ".join(text.split()))
    return text if len(text) <= most else f"{text[:most // 3]}…{text[most // 3 - most + 1:]}"


def panels(count: int, legend_rows: int, panel: float = PANEL) -> tuple[Any, list[Any]]:
    below = BELOW + LEGEND_ROW * legend_rows + 0.05
    height, step = below + panel + TOP, WIDTH / count
    figure = Figure(figsize=(WIDTH, height))
    return figure, [figure.add_axes(((at * step + LEFT) / WIDTH, below / height,
                                     (step - LEFT - 0.28) / WIDTH, panel / height))
                    for at in range(count)]


def face(point: Point) -> str | None:
    return "white" if point.flags else None


def is_flagged(lines: list[Line]) -> bool:
    return any(point.flags for line in lines for point in line.curve.points)


def legend(axes: Any, lines: list[Line], columns: int, most: int) -> None:
    entries = [(line.look(), short(line.label, most)) for line in lines]
    if is_flagged(lines):
        entries.append(({"color": "#6a737f", "marker": "o", "markerfacecolor": "white",
                         "linestyle": "", "markersize": 4.5}, "hollow: flagged"))
    box = axes.legend([Line2D([], [], **look) for look, _ in entries], ["x"] * len(entries),
                      ncol=columns, loc="upper left", bbox_to_anchor=(0, -BELOW / PANEL),
                      borderpad=0, borderaxespad=0, handlelength=3.4, fontsize=8.5)
    # Given to legend() itself, a label that starts with an underscore would be dropped.
    for text, (_, label) in zip(box.get_texts(), entries):
        text.set_text(label)


def plain(value: float, _: object = None) -> str:
    return f"{value:,.9f}".rstrip("0").rstrip(".")


def log_scale(axes: Any, values: list[float]) -> None:
    positive = [value for value in values if value > 0] or [1.0]
    low, high = min(positive) / 1.5, max(positive) * 1.5
    axes.set_yscale("log")
    axes.set_ylim(low, high)
    steps = (1,) if high / low > 300 else (1, 2, 5) if high / low > 6 else (1, 1.5, 2, 3, 5, 7)
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=steps, numticks=12))
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def size_axis(axes: Any, sizes: set[float]) -> float:
    """Returns where size 0 goes, which a logarithmic axis has no place for."""
    low, high = (math.log2(pick(sizes - {0}, default=1)) for pick in (min, max))
    step = next((step for step in (1, 2, 3, 4, 5) if (high - low) / step < 5.5), 10)
    ticks = {2.0 ** power: words.size(2 ** power)
             for power in range(math.ceil(low), math.floor(high) + 1) if power % step == 0}
    if len(ticks) < 2:
        ticks = {2 ** end: words.size(round(2 ** end)) for end in (low, high)}
    if 0 in sizes:
        low -= max(1, step * 0.7)
        ticks[2 ** low] = "0"
    margin = (high - low) / 30 or 1
    axes.set_xscale("log", base=2)
    axes.set_xlim(2 ** (low - margin), 2 ** (high + margin))
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel("Transfer size")
    return float(2 ** low)


def unit_of(metric: str, lines: list[Line], found: list[list[Reading]]) -> tuple[str, float]:
    top = max((reading.estimate.mean for each in found for reading in each), default=0)
    if metric == "usec_per_xfer":
        halves = {line.test.is_round_trip for line in lines}
        return ("µs, half a round trip" if halves == {True} else "µs per operation"
                if halves == {False} else "µs, half a round trip unless noted"), 1
    name, divisor = (("Million transfers/s", 1) if metric == "mxfers_per_s"
                     else ("GB/s", 1000) if top >= 2000 else ("MB/s", 1))
    return name + (" per direction" if any(line.test.is_two_way for line in lines)
                   else ", all ranks" if lines[0].test.work.kind == "multinode" else ""), divisor


def by_size(axes: Any, lines: list[Line], metric: str, title: str) -> None:
    found = [readings(line.test, line.curve, metric) for line in lines]
    unit, divisor = unit_of(metric, lines, found)
    zero = size_axis(axes, {reading.size for each in found for reading in each})
    values = [reading.estimate.mean / divisor for each in found for reading in each]
    # The means set the scale, so that one wide interval cannot flatten every curve.
    if metric == "mb_per_s":
        axes.set_ylim(0, max(values, default=0) * 1.2 or 1)
    else:
        log_scale(axes, values)
    floor, ceiling = axes.get_ylim()
    for at, (line, own) in enumerate(zip(lines, found)):
        look = line.look()
        xs, ys = [r.size or zero for r in own], [r.estimate.mean / divisor for r in own]
        halves = [(r.estimate.half_width or 0) / divisor for r in own]
        lows = [max(floor, y - half) for y, half in zip(ys, halves)]
        highs = [min(ceiling, y + half) for y, half in zip(ys, halves)]
        if len(own) > MOST_MARKERS:
            axes.fill_between(xs, lows, highs, color=look["color"], alpha=0.2, rasterized=True)
        else:
            # A hair apart, so that one variant's interval does not hide another's.
            axes.vlines(xs, lows, highs, color=look["color"], linewidth=0.9, alpha=0.5,
                        transform=offset_copy(axes.transData, axes.figure,
                                              at - len(lines) / 2 + 0.5, units="points"))
        axes.plot(xs, ys, **look | {"marker": ""})
        marked = range(0, len(own), len(own) // 20 if len(own) > MOST_MARKERS else 1)
        for same in grouped(marked, lambda index: face(own[index].point)):
            axes.plot([xs[index] for index in same], [ys[index] for index in same],
                      **look | {"linestyle": ""}, markerfacecolor=face(own[same[0]].point))
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(plain))
    axes.set_ylabel(unit)
    axes.set_title(short(title, 46))


def bars(axes: Any, lines: list[Line], metric: str, title: str) -> None:
    """For a test of a single size. Each bar has its label above it."""
    found = [readings(line.test, line.curve, metric) for line in lines]
    unit, divisor = unit_of(metric, lines, found)
    top = max((r.estimate.mean for each in found for r in each), default=0) / divisor * 1.15 or 1
    for at, (line, own) in enumerate(zip(lines, found)):
        for reading in own:
            value, look = reading.estimate.mean / divisor, line.look()
            half = (reading.estimate.half_width or 0) / divisor
            axes.barh(at, value, 0.36, color=look["color"], alpha=0.3)
            axes.hlines(at, max(0, value - half), min(top, value + half), color=look["color"])
            axes.plot(value, at, **look, markerfacecolor=face(reading.point))
            axes.text(top / 100, at - 0.26, f"{short(line.label, 44)}: {words.figure(value)}"
                      + "*" * bool(reading.point.flags), size=8.5)
    axes.set(ylim=(len(lines) - 0.6, -0.8), xlim=(0, top), yticks=[], xlabel=unit,
             title=f"{title} at {words.size(size_of(lines[0].curve.points[0]))}")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    axes.xaxis.set_major_formatter(ticker.FuncFormatter(plain))


def tails(axes: Any, lines: list[Line], size: float) -> None:
    """Each nine of a percentile takes the same width, which spreads out the slow end."""
    found = [(line.look() | {"markerfacecolor": face(point)}, distribution(point))
             for line in lines for point in line.curve.points if size_of(point) == size]
    nines = max((math.ceil(round(-math.log10(1 - percent / 100), 6)) for _, pairs in found
                 for percent, _ in pairs if percent < 100), default=2)
    ticks = {0: "min", math.log10(2): "50", nines + 0.6: "max",
             **{count: plain(100 - 100 / 10 ** count) for count in range(1, nines + 1)}}
    log_scale(axes, [usec for _, pairs in found for _, usec in pairs])
    for look, pairs in found:
        xs = [-math.log10(1 - percent / 100) if percent < 100 else nines + 0.6
              for percent, _ in pairs]
        axes.plot(xs, [usec for _, usec in pairs], **look,
                  markevery=[any(abs(x - tick) < 1e-6 for tick in ticks) for x in xs] or None)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(plain))
    axes.set(xlabel="Percentile", ylabel=unit_of("usec_per_xfer", lines, [])[0],
             title=f"Distribution at {words.size(size)}")


def test_chart(lines: list[Line]) -> Any:
    test = lines[0].test
    sizes = [{size_of(point) for point in line.curve.points} for line in lines]
    has_tails = test.is_timed and any(distribution(line.curve.points[0]) for line in lines)
    count = 1 if test.is_timed and not has_tails else 2
    if test.has_one_size and not has_tails:
        figure, axes = panels(count, 0, BAR * (len(lines) + 0.2))
    else:
        longest = max(15, *(len(short(line.label, 110)) for line in lines))
        columns = max(1, min(4, 120 // (longest + 9)))
        figure, axes = panels(count, math.ceil((len(lines) + is_flagged(lines)) / columns))
        legend(axes[0], lines, columns, 110)
    draw = bars if test.has_one_size else by_size
    if test.is_timed:
        draw(axes[0], lines, "usec_per_xfer",
             "Mean latency" if test.work.kind == "latency" else "Mean time")
        if has_tails:
            tails(axes[1], lines, min(set.intersection(*sizes) or set.union(*sizes)))
    else:
        draw(axes[0], lines, "mb_per_s", "Bandwidth")
        draw(axes[1], lines, "mxfers_per_s", "Message rate")
    return figure


def overview(groups: list[list[Line]]) -> Any:
    columns = 2 if max(len(line.label) for lines in groups for line in lines) < 19 else 1
    figure, axes = panels(len(groups), max(math.ceil((len(lines) + is_flagged(lines)) / columns)
                                           for lines in groups))
    for panel, lines in zip(axes, groups):
        test = lines[0].test
        by_size(panel, lines, "usec_per_xfer" if test.is_timed else "mb_per_s",
                test.title if lines[-1].test is test
                else f"{test.work.kind.capitalize()}, {lines[0].curve.label}")
        legend(panel, lines, columns, 50)
    return figure


def heat_map(rates: dict[tuple[int, int], float]) -> Any:
    """Takes the slowest pair first. The scale starts at zero, so even links look even."""
    ranks = sorted({rank for ends in rates for rank in ends})
    # With more ranks than can be seen, a cell stands for the slowest of several pairs.
    per_cell = math.ceil(len(ranks) / 128)
    place = {rank: at // per_cell for at, rank in enumerate(ranks)}
    count = place[ranks[-1]] + 1
    cells = [[math.nan] * count for _ in range(count)]
    for (source, target), rate in reversed(rates.items()):
        cells[place[source]][place[target]] = rate
    median = statistics.median(rates.values()) or 1
    # A few fast pairs, such as those within a host, must not make all the others look slow.
    top = min(max(rates.values()), 1.5 * median) or 1
    figure = Figure(figsize=(5.6, 4.7))
    axes = figure.add_axes((0.11, 0.11, 0.68, 0.81))
    image = axes.imshow(cells, cmap=SHADES, vmin=0, vmax=top, interpolation="none")
    bar = figure.colorbar(image, cax=figure.add_axes((0.82, 0.11, 0.03, 0.81)),
                          format=ticker.FuncFormatter(plain),
                          extend="max" if max(rates.values()) > top else "neither")
    bar.set_label("MB/s of a pair" + ", the slowest of each cell" * (per_cell > 1))
    for (source, target), rate in rates.items() if count <= 8 else ():
        axes.text(place[target], place[source], words.figure(rate), ha="center", va="center",
                  size=7.5, color="black" if rate > top * 0.6 else "white")
    source, target = next(iter(rates))
    for colour, width in (("white", 4), ("#d55e00", 2)):
        axes.add_patch(Rectangle((place[target] - 0.5, place[source] - 0.5), 1, 1, fill=False,
                                 edgecolor=colour, linewidth=width, clip_on=False, zorder=5))
    shown = range(0, count, math.ceil(count / (16 if ranks[-1] < 100 else 8)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(shown, [str(ranks[at * per_cell]) for at in shown])
    axes.grid(False)
    axes.set(xlabel="To rank", ylabel="From rank", title=f"Slowest: {source} → {target}, "
             f"{rates[source, target] / median:.0%} of median")
    return figure
