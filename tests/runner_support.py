"""Running `fabmark conform` on stand-in programs, which are shell scripts."""

import functools
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

from support import BUILD, Process, wait_for


def only(*names):
    """The option that excludes every test but those of exactly these names."""
    return "-e " + shlex.quote(f"^(?!({'|'.join(names)})$)")


def say(**record):
    return f"printf '%s\\n' {shlex.quote(json.dumps(record))}\n"


def case(name, result="pass", **more):
    return say(type="case", name=name, result=result, **more)


def end(status=0, error=None):
    return say(type="end", status=status, error=error) + f"exit {status}\n"


PASSES = case("works") + end()
# Notes its own and a child's process ids, then waits for ever.
HANGS = 'sleep 1000 & echo $$ $! >>"$0.pids"; wait\n'


@functools.cache
def listed(sets):
    return subprocess.check_output([BUILD / "bin/fabmark", "conform", "--list", "-t", sets],
                                   text=True).splitlines()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Stage:
    """A directory of programs that pass, until a test rewrites one or puts the real one in."""

    def __init__(self, path):
        self.path = path
        self.bin = path / "the user's bin"
        self.bin.mkdir()
        self.write("passes", PASSES)
        for name in {test.split()[0] for test in listed("all,short")}:
            (self.bin / name).symlink_to("passes")

    def write(self, name, script):
        program = self.bin / name
        program.unlink(missing_ok=True)
        program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$*" >>"$0.calls"\n{script}')
        program.chmod(0o755)

    def use_real(self, name):
        (self.bin / name).unlink()
        (self.bin / name).symlink_to(BUILD / "bin" / name)

    def calls(self, name):
        return (self.bin / f"{name}.calls").read_text().splitlines()

    def pids(self, name, count):
        """Waits for that many processes of a program that HANGS."""
        path = self.bin / f"{name}.pids"
        wait_for(lambda: path.exists() and len(path.read_text().split()) == count)
        return path.read_text().split()

    def start(self, arguments, **more):
        return Process(f"fabmark conform -p {shlex.quote(os.fspath(self.bin))} {arguments}",
                       cwd=self.path, **more)

    def conform(self, arguments, **more):
        return self.start(arguments, **more).finish()

    def one(self, script, arguments="", **more):
        """Runs the script as the one test fi_rdm."""
        self.write("fi_rdm", script)
        return self.conform(f"{only('fi_rdm')} tcp {arguments}", **more)


def rows(outcome):
    """The table's verdicts by test, without the provider and the excluded tests."""
    found = re.findall(r'^(\S.*) -p ".*": +(\w+)$', outcome.out, re.MULTILINE)
    return {name: verdict for name, verdict in found if verdict != "Excluded"}
