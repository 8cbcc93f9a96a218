"""How numbers and names are spelt in a report."""

import math
from collections.abc import Iterable

from ..stats import Estimate

UNKNOWN = "–"
FLAGS = {
    "includes-checking": "The time includes filling and checking every byte.",
    "lossy": "Datagrams were lost.",
    "shared-core": "The peers ended a pass on one physical core.",
    "preempted": "A side waited for a core for over 2% of the time.",
    "core-distance-changed": "The time of a cache line between the two cores varied more than "
                             "1.5-fold, so the figure mixes two regimes.",
    "unsteady": "Sampling ran out of time with the interval still above 2%.",
}


def figure(value: float | None, digits: int = 3) -> str:
    """So many significant digits, but every digit of a whole number."""
    if value is None:
        return UNKNOWN
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}")))) if value else digits
    return f"{value:,.{min(9, max(0, digits - 1 - magnitude))}f}"


def size(count: float, is_rough: bool = False) -> str:
    """Exact unless `is_rough`, so that two sizes never look alike."""
    for unit, name in ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")):
        if count >= unit and (is_rough or count * 4 % unit == 0):
            return f"{figure(count / unit, 2) if is_rough else f'{count / unit:g}'} {name}"
    return f"{count:,.0f} B"


def spread(estimate: Estimate | None) -> str:
    if estimate is None or estimate.ci95_pct is None:
        return UNKNOWN
    percent = estimate.ci95_pct
    return f"±{percent:.{int(percent < 10)}f}%" + "†" * (estimate.basis == "within")


def link_speed(mbit_per_s: float) -> str:
    return f"{mbit_per_s / 1000:g} Gbit/s" if mbit_per_s >= 1000 else f"{mbit_per_s:g} Mbit/s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def setting(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(setting, value))
    if value is None or isinstance(value, bool):
        return {None: "unset", True: "yes", False: "no"}[value]
    return str(value)


def listing(texts: Iterable[str], most: int = 6) -> str:
    distinct = list(dict.fromkeys(texts))
    return ", ".join(distinct[:most]) + f" and {len(distinct) - most:,} more" * (
        len(distinct) > most)


def ranges(numbers: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return listing((f"{low}–{high}" if high > low else str(low) for low, high in spans), 16)
