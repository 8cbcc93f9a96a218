"""Print each outcome as it comes, and count them."""

import textwrap
from dataclasses import dataclass
from typing import Optional

from processes import Failed, Unsupported


def explain(heading: str, problem: Failed) -> None:
    print(f"{heading}: {problem}")
    for side in problem.sides:
        print(textwrap.indent(side.transcript(), "    "))


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def add(self, label: str, problem: Optional[Failed]) -> None:
        if problem is None:
            self.passed += 1
            print(f"ok             {label}")
        elif isinstance(problem, Unsupported):
            self.skipped += 1
            print(f"not supported  {label}: {problem}")
        else:
            self.failed += 1
            explain(f"FAILED         {label}", problem)

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"
