"""Turning saved -m output, fabtests' or ours, into the records of a results file."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

Record = dict[str, Any]

KEYS = {"xfer_size": "size", "time": "seconds", "MB/sec": "mb_per_s",
        "usec/xfer": "usec_per_xfer", "Mxfers/sec": "mxfers_per_s"}
ROW = re.compile(r"-\s*\{\s*xfer_size:")
FIELD = re.compile(r"([\w/]+):\s*(\{[^{}]*\}|\[[^][]*\]|[^,\s}]+)")
COMMAND = re.compile(r'(\? )?"?\S*fi_\w+\b.*')
# The options that change the work, by the names of their variables.
VALUED = {"-p": "provider", "-o": "op", "-e": "endpoint", "-W": "window", "-D": "device",
          "-t": "completion", "-c": "wait", "-j": "inject", "-n": "threads",
          "--slots": "slots", "--direction": "direction", "--huge-pages": "huge-pages",
          "--pin-core": "pin-core"}
SWITCHES = {"-v": "verify", "-U": "delivery-complete", "--use-fi-more": "use-fi-more",
            "-g": "alternate"}
VALUED |= {f"--{name}": name for name in VALUED.values()}
SWITCHES |= {f"--{name}": name for name in SWITCHES.values()}


def options_in(command: list[str]) -> Record:
    options: Record = {name: False for name in SWITCHES.values()}
    words = iter(command[1:])
    for word in words:
        flag, value = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
        if flag in VALUED:
            value = value or next(words, "")
            options[VALUED[flag]] = int(value) if re.fullmatch("[0-9]{1,18}", value) else value
        elif flag in SWITCHES:
            options[SWITCHES[flag]] = True
    return options


def work_of(program: str, options: Record, is_ours: bool) -> Record:
    """The output does not say what the work was, so it follows from the command and defaults."""
    is_rma, is_stream = program.startswith("fi_rma_"), program.endswith("_bw")
    op = options.get("op", "write" if is_rma else "tagged" if "tagged" in program else "msg")
    window = options.get("window", 64) if is_stream else 1 if "pingpong" in program else None
    direction = "pingpong" if "pingpong" in program else None
    if is_stream:
        direction = options.get("direction", "bi" if op in ("write", "read") else "uni")
    # fabtests streams messages from one buffer.
    slots = options.get("slots", window if is_ours or is_rma or not is_stream else 1)
    return {"provider": options.get("provider"), "op": op, "direction": direction,
            "window": window, "slots": slots, "threads": options.get("threads", 1),
            "verified": options["verify"]}


def run_record(line: str, is_ours: bool) -> Record:
    line = line.removeprefix("? ").removesuffix(":").strip()
    command = str(json.loads(line) if line.startswith('"') else line).split()
    options = options_in(command)
    # fabtests does not ask for huge pages.
    options.setdefault("huge-pages", "on" if is_ours else "off")
    options.pop("alternate")
    return {"type": "run", "format": 1, "program": os.path.basename(command[0]),
            "tool": "fabmark -m" if is_ours else "fabtests -m", "command": command,
            "provider": options.get("provider"), "variables": options}


def records(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Record | None]]:
    """Yields None for a row that cannot be read. Logs and other lines are passed over."""
    command, work = "", None
    for number, line in lines:
        if not ROW.match(line):
            if COMMAND.fullmatch(line) and (line.endswith((" :", '":')) or line.startswith("? ")):
                command, work = line, None
            continue
        try:
            if not line.endswith("}") or not command:
                raise ValueError(line)
            row = {KEYS.get(key, key): json.loads(value) if value not in ("inf", "nan", "-nan")
                   else None for key, value in FIELD.findall(line)}
            if work is None:
                run = run_record(command, "flags" in row)
                options = options_in(run["command"])
                work = work_of(run["program"], options, "flags" in row)
                if options["alternate"]:
                    work["direction"] = "alternate"
                yield number, run
            settings = dict(row.get("settings", {}))
            yield number, {**work, **row, **{k: v for k, v in settings.items() if k in work},
                           "type": "result", "varied": list(settings)}
        except (ValueError, TypeError):
            yield number, None
