"""fabmark tune, from its arguments to its two files."""

import itertools
import os
import re
import shlex
import sys
import time
from dataclasses import replace

from ..errors import UsageError
from ..launcher import LOOPBACK, Launcher
from ..output import Console, check_writable, saving, write
from . import files, options, search
from .options import Request
from .restarts import Confirmation, KnobSearch, Outcome
from .rig import DEFAULTS, Rig, Survey, refusal, spell_size, survey
from .search import Plan
from .session import Broken, Commands

# The share of the budget that may be spent when each stage ends. Confirmation has the rest.
FIRST_SEARCH, KNOBS, SECOND_SEARCH, GAPS = 0.24, 0.44, 0.56, 0.64
# The command line beats a config file and the environment, which may name rules or a format.
STEERING = ("--format", "json", "--use-rules", "off")


def commands_for(request: Request, launcher: Launcher) -> Commands:
    beside = os.path.dirname(os.path.realpath(sys.argv[0]))
    directories = [beside, ""] if request.directory is None else [request.directory]
    hosts = {name: launcher.host(name, [request.program], directories)
             for name in dict.fromkeys((request.server, request.client))}
    server, client = (hosts[name].command(request.program, *request.arguments, *STEERING)
                      for name in (request.server, request.client))
    if request.is_forked:
        return Commands(client.plus("--local"))
    if request.address in LOOPBACK:
        server = server.plus("-s", request.address)
    return Commands(client.plus(*request.client_arguments, request.address),
                    server.plus(*request.server_arguments))


def paths_for(name: str) -> tuple[str, str]:
    if name == "-" or not os.path.basename(name):
        raise UsageError(f"--output {name!r}: expected a name to put .rules and .env after")
    stem = re.sub(r"\.(rules|env)$", "", name)
    paths = f"{stem}.rules", f"{stem}.env"
    for path in paths:
        check_writable("--output", path)
    return paths


def sizes_for(found: Survey) -> list[int]:
    """The default sizes leave gaps of 16-fold, too wide for one rule."""
    more = [search.between(low, high) for low, high in itertools.pairwise(found.sizes)
            if found.is_free("size") and high > 4 * low]
    return sorted([*found.sizes, *filter(None, more)])


def tune(rig: Rig, sizes: list[int], seconds: float) -> Outcome:
    def stage(name: str, share: float) -> float:
        rig.stage = name
        rig.console.show([f"{name.capitalize()}..."])
        return rig.began + share * seconds

    plain = Plan((), dict.fromkeys(sizes, DEFAULTS))
    plain = search.search(rig, plain, (), stage("searching", FIRST_SEARCH))
    environment = (KnobSearch(rig, plain).choose(stage("trying the provider's knobs", KNOBS))
                   if rig.survey.knobs else ())
    tuned = search.search(rig, plain, environment, stage("searching again", SECOND_SEARCH))
    search.fill_gaps(rig, tuned, stage("trying sizes in between", GAPS))
    return Confirmation(rig, plain, tuned).conclude(stage("confirming", 1))


def introduce(request: Request, found: Survey, sizes: list[int], seconds: float) -> list[str]:
    names = [*search.searchable(found), *dict.fromkeys(knob.name for knob in found.knobs)]
    given = [name for name in search.CHOICES if name in found.variables and not found.is_free(name)]
    given += [name for name in request.environment if name.startswith("FI_")]
    return [f"Tuning {request.program} on {found.provider}, {found.result['op']}, at "
            f"{', '.join(map(spell_size, sizes))} bytes, for about {seconds:.0f} s.",
            f"Variables: {', '.join(names) or 'none is left to tune'}.",
            *([f"Left as given: {', '.join(given)}."] if given else [])]


def deliver(request: Request, rig: Rig, outcome: Outcome, paths: tuple[str, str]) -> None:
    origin = f"From: fabmark tune {shlex.join([request.program, *request.arguments])}"
    lines = files.table(rig, outcome)
    lines += [f"{knob}. Beware: {knob.harm}." for knob in outcome.environment]
    Console(sys.stdout).show(lines)
    with (saving(paths[0], files.rules(rig, outcome, origin)),
          saving(paths[1], files.environment(outcome, request.environment, origin))):
        pass
    source = shlex.quote(os.path.join(os.curdir, paths[1]))
    command = shlex.join([request.program, *request.arguments, "--rules", paths[0],
                          "--local" if request.is_forked else request.address])
    rig.console.show([f"Wrote {paths[0]} and {paths[1]} after {time.monotonic() - rig.began:.0f} s."
                      " To use them, with the environment on both sides:",
                      f"  . {source}", f"  {command}"])
    if 3 * rig.disturbed > rig.measured:
        rig.console.show([f"In {rig.disturbed} of {rig.measured} measurements a side lacked a core "
                          "of its own, so the result may not suit an idle host."])


def main(arguments: list[str]) -> int:
    given = options.Given(arguments)
    if given.has("-h", "--help"):
        write(sys.stdout, options.usage())
        return 0
    request = options.settle(given)
    if request.output is not None:
        paths_for(request.output)
    console = Console(sys.stderr)
    try:
        with Launcher(request.environment, request.ssh, request.ports) as launcher:
            commands = commands_for(request, launcher)
            console.progress(f"starting {request.program}")
            found = survey(launcher, commands)
            found = found if request.tries_knobs else replace(found, knobs=[])
            paths = paths_for(request.output or re.sub(
                r"[^\w-]", "-", f"{request.program}-{found.provider}-{found.result['op']}"))
            sizes = sizes_for(found)
            seconds = request.seconds or max(options.SECONDS, options.SECONDS_PER_SIZE * len(sizes))
            console.show(introduce(request, found, sizes, seconds))
            rig = Rig(launcher, commands, found, console)
            try:
                outcome = tune(rig, sizes, seconds)
                rig.restart()
            finally:
                rig.abandon()
    except Broken as failure:
        raise refusal(request.program, failure) from failure
    finally:
        console.progress("")
    deliver(request, rig, outcome, paths)
    return 0
