"""The table of findings, the rules file and the environment file."""

import itertools
import shlex
import textwrap
from collections.abc import Mapping

from ..launcher import SECRET
from ..output import printable
from .restarts import Finding, Outcome
from .rig import Rig, spell, spell_size


def comments(*paragraphs: str) -> list[str]:
    """Wrapping also takes out line breaks, which would end a comment."""
    return [f"# {line}" for text in paragraphs
            for line in textwrap.wrap(printable(text), 98, break_on_hyphens=False,
                                      break_long_words=False)]


def row(rig: Rig, finding: Finding, in_usec: bool) -> list[str]:
    # The middle pair of runs, so that the two figures share a distance and give the gain.
    pair = sorted(finding.pairs, key=lambda pair: pair.gain)[(len(finding.pairs) - 1) // 2]
    figures = [f"{each.usec:.3f}" if in_usec else f"{finding.size / each.usec:.1f}"
               for each in pair]
    return [spell_size(finding.size), *figures, f"{pair.gain:.2f}x",
            spell(rig.pinned(finding.settings)) or "-"]


def table(rig: Rig, outcome: Outcome) -> list[str]:
    in_usec = rig.survey.is_latency or not outcome.findings[0].size
    unit = "usec" if in_usec else "MB/s"
    rows = [["bytes", f"default {unit}", f"tuned {unit}", "gain", "settings"],
            *(row(rig, finding, in_usec) for finding in outcome.findings)]
    return ["{:<8}{:>14}{:>14}{:>9}  {}".format(*cells) for cells in rows]


def ranges(findings: list[Finding]) -> list[tuple[str, Finding]]:
    """A measured size ends its range, as providers' thresholds are inclusive powers of two."""
    found, start = [], 0
    for _, group in itertools.groupby(findings, lambda finding: finding.settings):
        *_, last = group
        end = "" if last is findings[-1] else spell_size(last.size)
        found.append((f"{spell_size(start)}-{end}", last))
        start = last.size + 1
    return found


def rules(rig: Rig, outcome: Outcome, origin: str) -> str:
    survey = rig.survey
    lines = comments(origin, *(f"Measured with {knob}." for knob in outcome.environment))
    lines += ["#", *(f"# {line}" for line in table(rig, outcome)), ""]
    found = [f"{survey.provider}  {survey.result['op']}  {sizes:<14}  "
             f"{spell(rig.pinned(finding.settings))}"
             for sizes, finding in ranges(outcome.findings) if finding.settings]
    return "\n".join([*lines, *(found or ["# No setting beat the defaults."]), ""])


def environment(outcome: Outcome, given: Mapping[str, str], origin: str) -> str:
    lines = comments(origin, "Source this on both sides.")
    for knob in outcome.environment:
        lines += ["", *comments(f"Beware: {knob.harm}."), f"export {knob}"]
    if not outcome.environment:
        lines += ["", "# No variable of the provider was found to help."]
    if kept := [f"export {name}={shlex.quote(value)}" for name, value in sorted(given.items())
                if name.startswith("FI_") and not SECRET.search(name)]:
        lines += ["", "# These were given, and in force throughout.", *kept]
    return "\n".join([*lines, ""])
