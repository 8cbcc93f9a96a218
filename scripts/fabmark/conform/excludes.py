"""Patterns that leave tests out, in the form that fabtests' exclude files have."""

import re
import warnings
from dataclasses import dataclass

from ..errors import UsageError
from ..output import read_text

POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "blank": r" \t", "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-/:-@\[-`{-~",
    "space": r"\s", "upper": "A-Z", "xdigit": "0-9a-fA-F"}
# A comma separates patterns, except inside a bracket expression or a count such as {1,2}.
PATTERN = re.compile(r"(?:\\.|\[\^?\]?(?:\[:\w+:\]|[^]])*\]|\{\d*,\d*\}|[^,])+")


@dataclass(frozen=True)
class Exclusion:
    pattern: re.Pattern[str]
    reason: str


def translate(piece: re.Match[str]) -> str:
    if piece[1] is None:
        return {r"\<": r"\b(?=\w)", r"\>": r"\b(?<=\w)"}.get(piece[0], piece[0])
    if piece[1] not in POSIX_CLASSES:
        raise re.error(f"no character class {piece[0]}")
    return POSIX_CLASSES[piece[1]]


def parse(patterns: str, origin: str) -> list[Exclusion]:
    exclusions = []
    for text in filter(None, map(str.strip, PATTERN.findall(patterns))):
        try:
            # Python warns of brackets that are plain characters in POSIX.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                pattern = re.compile(re.sub(r"\[:(\w+):\]|\\.", translate, text))
        except (re.error, OverflowError) as error:
            raise UsageError(f"{origin}: '{text}' is not a regular expression: {error}") from error
        exclusions.append(Exclusion(pattern, f"excluded by '{text}' ({origin})"))
    return exclusions


def read(path: str) -> list[Exclusion]:
    return [exclusion for number, line in enumerate(read_text("-f", path).splitlines(), 1)
            for exclusion in parse(line.partition("#")[0], f"{path}:{number}")]


def reason_to_exclude(name: str, exclusions: list[Exclusion]) -> str | None:
    return next((each.reason for each in exclusions if each.pattern.search(name)), None)
