"""How each tool is started for a case, and how its microseconds per transfer are read."""

import itertools
import json
import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable

import pair
from cases import WINDOW, Case
from host import Setup
from pair import Launch, RunFailed

LOOPBACK = "127.0.0.1"
# A fresh port for each run, below the ephemeral range, so that none is in TIME_WAIT.
PORTS = itertools.cycle(str(port) for port in range(10000, 30000))
# fabtests' client sleeps for a second on its out-of-band socket, so only these get one.
OUT_OF_BAND = ("fi_rdm_bw_mt", "fi_dgram_pingpong")
PILOT_BYTES = 32 << 20
PILOT_ITERATIONS = 2000

Timer = Callable[[], float]


def suites(setup: Setup, case: Case) -> dict[str, Path]:
    """The case's program in each suite that has it."""
    folders = {"fabmark": setup.fabmark, "fabtests": setup.fabtests}
    return {name: folder / case.program for name, folder in folders.items()
            if folder and (folder / case.program).is_file()}


def prefixed(launch: Launch, server: list[str], client: list[str]) -> Launch:
    return replace(launch, server=server + (launch.server or []), client=client + launch.client)


def under_taskset(setup: Setup, launch: Launch) -> Launch:
    server, client = (["taskset", "-c", str(cpu)] for cpu in setup.cpus)
    return prefixed(launch, server, client)


def plain_launch(setup: Setup, suite: str, case: Case) -> Launch:
    """Provider, operation and addresses, and nothing else."""
    command = [str(suites(setup, case)[suite]), "-p", case.provider, *case.flags.split()]
    port = next(PORTS)
    if case.program in OUT_OF_BAND:
        return Launch([*command, f"-E={port}"], [*command, f"-E={port}", LOOPBACK])
    command += ["-s", LOOPBACK]
    no_socket = suite == "fabtests" and case.provider == "shm"
    return Launch([*command, "-B", port], [*command, "-P", port, LOOPBACK],
                  pair.has_shm_file if no_socket else pair.listens)


def suite_launch(setup: Setup, suite: str, case: Case, size: int, flags: str = "") -> Launch:
    flags += " -m" if suite == "fabtests" else " --format json" + " --slots 1" * case.one_slot
    launch = plain_launch(setup, suite, replace(case, flags=f"{case.flags} -S {size} {flags}"))
    server, client = (["--pin-core", str(cpu)] for cpu in setup.cpus)
    return replace(launch, server=(launch.server or []) + server, client=launch.client + client)


def read(launch: Launch, parse: Callable[[str], float], slower_side: bool = False) -> float:
    outputs = pair.run(launch).outputs
    try:
        figure = max(map(parse, outputs if slower_side else outputs[-1:]))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        figure = math.nan
    if not 0 < figure < math.inf:
        raise RunFailed(f"`{' '.join(launch.client)}` printed no figure: {outputs[-1][-200:]!r}")
    return figure


def parse_fabmark(size: int, output: str) -> float:
    records = [json.loads(line) for line in output.splitlines()]
    result, = (r for r in records if r["type"] == "result" and r["size"] == size)
    return size / float(result["mb_per_s"])


def parse_fabtests(size: int, output: str) -> float:
    # fi_rdm_bw_mt prints a table in spite of -m.
    found = re.search(r"usec/xfer: ([\d.]+)", output)
    return float(found[1]) if found else parse_table(size, output)


def parse_table(size: int, output: str) -> float:
    """fabtests' table has two decimals, so take whichever column has more digits."""
    *_, mb_per_s, usec, _ = output.splitlines()[-1].split()
    return size / float(mb_per_s) if float(mb_per_s) > float(usec) else float(usec)


def time_suite(setup: Setup, suite: str, case: Case, size: int, flags: str = "") -> float:
    launch = suite_launch(setup, suite, case, size, flags)
    if suite == "fabmark":
        return read(launch, partial(parse_fabmark, size))
    # Each side of fabtests times only its own direction, and one may starve the other and end
    # in half the time. The others stop the clock when both directions are done.
    return read(launch, partial(parse_fabtests, size), slower_side=case.is_two_way)


def bare_launch(setup: Setup, flags: str) -> Launch:
    return Launch(None, [str(setup.bare), "-c", "{},{}".format(*setup.cpus), *flags.split()])


def time_bare(setup: Setup, case: Case, size: int) -> float:
    flags = f"-p {case.provider} {case.bare} -S {size} -t {setup.seconds}" + " -n 1" * case.one_slot
    return read(bare_launch(setup, flags), lambda output: float(output.split()[1]))


def time_fi_pingpong(setup: Setup, case: Case, size: int, iterations: int) -> float:
    port = next(PORTS)
    command = [str(setup.fi_pingpong),
               *f"-p {case.provider} {case.fi_pingpong} -S {size} -I {iterations}".split()]
    launch = Launch([*command, "-B", port], [*command, "-P", port, LOOPBACK])
    return read(under_taskset(setup, launch), partial(parse_table, size))


def time_ucx(setup: Setup, case: Case, size: int, iterations: int) -> float:
    command = [str(setup.ucx_perftest), "-p", next(PORTS)]
    flags = f"{case.ucx_perftest} -s {size} -n {iterations} -w {iterations // 4} -f -v".split()
    launch = Launch(command, [*command, *flags, LOOPBACK],
                    environment={"UCX_TLS": "sm" if case.provider == "shm" else "tcp"})
    # The last column, transfers per second, has the most digits.
    return read(under_taskset(setup, launch), lambda output: 1e6 / float(output.split(",")[-1]))


def paced(case: Case, size: int, seconds: float, time_count: Callable[[int], float]) -> Timer:
    """Make a tool that counts iterations run for a time, by a pilot run that is not reported."""
    unit = WINDOW if case.is_stream else 4
    best_usec = 0.0

    def whole(count: float) -> int:
        return max(2, math.ceil(count / unit)) * unit

    def timer() -> float:
        nonlocal best_usec
        best_usec = best_usec or time_count(whole(min(PILOT_ITERATIONS, PILOT_BYTES / size)))
        usec = time_count(whole(seconds * 1e6 / best_usec / (1 if case.is_stream else 2)))
        best_usec = min(best_usec, usec)
        return usec

    return timer


def timers(setup: Setup, case: Case, size: int) -> dict[str, Timer]:
    """For each tool that can do the case, a function that times one fresh run."""
    def time_fabtests(iterations: int) -> float:
        # Whole windows: every buffer is warm, and the clock starts with nothing in flight.
        warm_up = math.ceil(iterations / 4 / WINDOW) * WINDOW
        return time_suite(setup, "fabtests", case, size, f"-I {iterations} -w {warm_up}")

    found: dict[str, Timer] = {}
    if "fabmark" in suites(setup, case):
        found["fabmark"] = lambda: time_suite(setup, "fabmark", case, size,
                                              f"--duration {setup.seconds}")
    if "fabtests" in suites(setup, case):
        found["fabtests"] = paced(case, size, setup.seconds, time_fabtests)
    if case.bare:
        found["bare"] = lambda: time_bare(setup, case, size)
    if case.fi_pingpong and setup.fi_pingpong:
        # It has no warm-up, so it runs longer to dilute its first transfers.
        found["fi_pingpong"] = paced(case, size, 2 * setup.seconds,
                                     lambda count: time_fi_pingpong(setup, case, size, count))
    if case.ucx_perftest and setup.ucx_perftest:
        found["ucx_perftest"] = paced(case, size, setup.seconds,
                                      lambda count: time_ucx(setup, case, size, count))
    return found
