"""The results file of `fabmark measure`, which is also all that it needs to resume."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterable, Iterator, Mapping

from . import results
from .errors import OutputError, UsageError
from .output import read_text, save
from .results import Process

NAME = "results.jsonl"
Key = tuple[str, str]  # the variant's label and the point's name


def lines_of(processes: Iterable[Process]) -> str:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for process in processes
                   for record in (process.run, *process.results, process.end) if record)


@contextlib.contextmanager
def claim(folder: str) -> Iterator[None]:
    """Makes the directory, and keeps a second `measure` out of it."""
    with contextlib.ExitStack() as stack:
        try:
            os.makedirs(folder, exist_ok=True)
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise UsageError(f"--output {folder!r}: another fabmark measure is using it") from error
        except FileExistsError as error:
            raise UsageError(f"--output {folder!r}: that is not a directory") from error
        except OSError as error:
            raise UsageError(f"--output {folder!r}: {error.strerror}") from error
        if not os.access(folder, os.W_OK):
            raise UsageError(f"--output {folder!r}: the directory is not writable")
        yield


def read_own(path: str) -> list[Process]:
    if not os.path.exists(path):
        return []
    warnings: list[str] = []
    processes = results.read_file(path, warnings)
    damage = [warning for warning in warnings if results.TRUNCATED not in warning]
    is_cut_early = read_text("--output", path)[:8] == '{"type":'[:os.path.getsize(path)]
    if damage or not (all(each.plan for each in processes) and (processes or is_cut_early)):
        why = damage[0] if damage else f"{path} was not written by fabmark measure"
        raise UsageError(f"{why}; move it away, or give another --output")
    return processes


def resume(path: str, fingerprints: Mapping[Key, str], repeats: int) -> set[tuple[Key, int]]:
    """Returns the repeats that are done. Drops those that failed or were cut, to be run again."""
    kept, done = [], set()
    for process in read_own(path):
        key, repeat = (process.variant, process.name), results.number(process.plan.get("repeat"))
        is_good = process.end and not process.failure
        if is_good and process.plan.get("fingerprint") != fingerprints.get(key):
            raise UsageError(f"{path} holds {' / '.join(filter(None, key))!r} from another plan, "
                             "host or build; give another --output")
        if is_good:
            done.add((key, int(repeat or 0)))
        if is_good or process.end and key in fingerprints and (repeat or 0) > repeats:
            kept.append(process)
    save(path, lines_of(kept))
    return done


def append(path: str, process: Process) -> None:
    try:
        with open(path, "a", encoding="ascii") as file:
            file.write(lines_of([process]))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
