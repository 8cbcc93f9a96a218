"""Markdown on stdout as the results come, and every sample for the JSON file."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Optional, TextIO

from cases import Case
from sampling import Ratio

ABSENT = "-"


def digits(value: Optional[float]) -> str:
    """At least three significant digits, and never an exponent."""
    if value is None:
        return ABSENT
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value) or 1)))}f}"


@dataclass
class Table:
    title: str
    rows: list[dict[str, str]] = field(default_factory=list)
    ratios: list[Ratio] = field(default_factory=list)

    def ratio_cell(self, ratio: Ratio) -> str:
        self.ratios.append(ratio)
        return f"{ratio.median:.3f}" + ("" if ratio.pairs else "?")

    def markdown(self) -> str:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        grid = [columns, *([row.get(name, ABSENT) for name in columns] for row in self.rows)]
        widths = [max(3, *(len(cell) for cell in column)) for column in zip(*grid)]
        grid.insert(1, ["-" * (width - 1) + ":" for width in widths])
        lines = [f"### {self.title}", ""]
        lines += ["| " + " | ".join(map(str.rjust, row, widths)) + " |" for row in grid]
        if self.ratios:
            lines += ["", f"{sum(r.pairs for r in self.ratios)} of "
                      f"{sum(r.rounds for r in self.ratios)} pairs of runs counted, "
                      "being at one distance."]
        if not all(ratio.pairs for ratio in self.ratios):
            lines += ["A ratio marked ? had none, and is over all rounds."]
        return "\n".join(lines)


@dataclass
class Report:
    setup: dict[str, object] = field(default_factory=dict)
    results: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    met: int = 0
    missed: int = 0

    def say(self, text: str) -> None:
        print(text, end="\n\n", flush=True)

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.say(f"Note: {text}")

    def fail(self, text: str) -> None:
        self.failures.append(text)
        self.say(f"**Failed:** {text}")

    def show(self, table: Table) -> None:
        if table.rows:
            self.say(table.markdown())

    def verdict(self, is_met: bool) -> str:
        self.met += is_met
        self.missed += not is_met
        return "yes" if is_met else "**no**"

    def at_most(self, ratio: float, target: float) -> dict[str, str]:
        """The closing cells of a row that compares a cost."""
        return {"fabmark/fabtests": f"{ratio:.3f}", "target": f"at most {target:.3g}",
                "met": self.verdict(ratio <= target)}

    def record(self, case: Case, size: int, **facts: object) -> None:
        self.results.append({"section": case.section, "case": case.name, "size": size or None,
                             **facts})

    def save(self, file: TextIO) -> None:
        json.dump(asdict(self), file, indent=1)
        file.write("\n")
