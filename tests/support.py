"""Starting the real programs, alone or in pairs, and reading what they print."""

import functools
import itertools
import json
import os
import select
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
DOUBLE = BUILD / "tests/cuda"
needs_toolkit = pytest.mark.skipif(not DOUBLE.exists(), reason="built without the CUDA headers")
PATIENCE = 60  # seconds; only a hang takes this long

# Every program, in each shape that takes its own path through the harness.
WORKLOADS = [
    "fi_rma_bw -p tcp",
    "fi_msg_bw -p tcp",
    "fi_msg_bw -p tcp -o tagged --direction bi",
    "fi_rdm_bw -p tcp --direction bi",
    "fi_rdm_tagged_bw -p tcp -U",
    "fi_rdm_bw_mt -p tcp -n 2 -g",
    "fi_msg_pingpong -p tcp",
    "fi_rdm_pingpong -p tcp",
    "fi_rdm_tagged_pingpong -p tcp --slots 3",
    "fi_rdm_cntr_pingpong -p tcp",
    "fi_dgram_pingpong -p udp",
    "fi_rma_pingpong -p tcp -o write",
    "fi_rma_pingpong -p tcp -o writedata",
    "fi_rma_pingpong -p tcp -o read",
    "fi_rma_tx_completion -p tcp -o write",
    "fi_rma_tx_completion -p tcp -o writedata",
    "fi_atomic_perf -p tcp -o base",
    "fi_atomic_perf -p tcp -o fetch -W 8 --direction bi",
    "fi_atomic_perf -p tcp -o compare -U",
    "fi_rma_scatter -p tcp --blocks 10",
    "fi_mr_perf -p tcp -o fresh",
    "fi_mr_perf -p tcp -o cached",
]

# gcc's LeakSanitizer misreads the thread-local storage of a loaded library now and then. A crash
# must stay a signal, which is how a provider's known crash is recognised.
SANITIZERS = {"ASAN_OPTIONS": "intercept_tls_get_addr=0:handle_segv=0",
              "LSAN_OPTIONS": f"suppressions={ROOT}/tests/provider_leaks.txt:print_suppressions=0"}
os.environ.update(SANITIZERS)

_ports = itertools.count(20000)
started = []


def new_port():
    return next(_ports)


@functools.cache
def sanitizer_runtime():
    """A sanitizer's library has to come first among the preloaded ones."""
    listing = subprocess.check_output(["ldd", BUILD / "bin/fi_rma_bw"], text=True)
    return [line.split()[2] for line in listing.splitlines() if "libasan" in line]


def asan(option):
    return {"ASAN_OPTIONS": f"{SANITIZERS['ASAN_OPTIONS']}:{option}"}


def strict(**settings):
    """The environment that puts the test provider in: strict(fault="flip:3")."""
    preload = ":".join([*sanitizer_runtime(), str(BUILD / "tests/libstrict.so")])
    return {"LD_PRELOAD": preload,
            **{f"STRICT_{name.upper()}": str(value) for name, value in settings.items()}}


def cuda(folder=DOUBLE, **settings):
    path = ":".join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    return {"LD_LIBRARY_PATH": path,
            **{f"FAKE_CUDA_{name.upper()}": str(value) for name, value in settings.items()}}


def gpudirect(**settings):
    return {**cuda(), **strict(**{"offer": "hmem", **settings})}


def reject_constant(name):
    raise ValueError(f"{name} is not JSON")


def json_lines(text):
    return [json.loads(line, parse_constant=reject_constant) for line in text.splitlines()]


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    seconds: float

    @property
    def records(self):
        return json_lines(self.out)

    @property
    def results(self):
        return [record for record in self.records if record["type"] == "result"]

    @property
    def result(self):
        (only,) = self.ok().results
        return only

    def ok(self):
        assert self.status == 0, self.err
        return self

    def failed(self, status, *words):
        assert self.status == status, self.err
        for word in words:
            assert word in self.err
        return self


class Process:
    """One side. `command` is a program's name and its options, as typed in a shell."""

    def __init__(self, command, env=None, prefix=(), **streams):
        name, *arguments = shlex.split(command)
        clean = {key: value for key, value in os.environ.items()
                 if not key.startswith(("FI_", "FABMARK_"))}
        self.began = time.monotonic()
        self.seen = b""
        self.popen = subprocess.Popen(
            [*prefix, BUILD / "bin" / name, *arguments], env={**clean, **(env or {})},
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "start_new_session": True, **streams})
        self.pid = self.popen.pid
        started.append(self.popen)

    def read_until(self, text):
        """Returns once standard output has shown this."""
        while text.encode() not in self.seen:
            assert select.select([self.popen.stdout], [], [], PATIENCE)[0], "no output"
            more = os.read(self.popen.stdout.fileno(), 65536)
            assert more, self.popen.stderr.read()
            self.seen += more
        return self

    def listening(self, port):
        def listens():
            assert self.popen.poll() is None, self.popen.stderr.read()
            rows = "".join(Path(f"/proc/{self.pid}/net/{table}").read_text()
                           for table in ("tcp", "tcp6")).splitlines()
            return any(row.split()[1].endswith(f":{port:04X}") and row.split()[3] == "0A"
                       for row in rows)
        wait_for(listens)
        return self

    def finish(self, patience=PATIENCE):
        out, err = self.popen.communicate(timeout=patience)
        return Outcome(self.popen.returncode, (self.seen + (out or b"")).decode(),
                       (err or b"").decode(errors="replace"), time.monotonic() - self.began)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def run(command, env=None, **more):
    return Process(command, env, **more).finish()


def local(command, env=None, **more):
    return run(f"{command} --local --format json", env, **more)


def start_pair(server, client, server_env=None, client_env=None):
    port = new_port()
    return (Process(f"{server} --format json -B {port}", server_env),
            Process(f"{client} --format json -P {port} 127.0.0.1", client_env))


def pair(server, client, server_env=None, client_env=None):
    return [side.finish() for side in start_pair(server, client, server_env, client_env)]


@functools.cache
def libfabric_version(key="libfabric"):
    host = local("fi_rma_bw -p tcp -S 1 -I 1 -w 0").ok().records[0]["hosts"]["client"]
    return tuple(map(int, host[key].split(".")))


def logged(command, path, **settings):
    """The result of a local run, and what the test provider saw the client and server post."""
    process = Process(f"{command} --local --format json", strict(log=path, **settings))
    outcome = process.finish().ok()
    client, server = sorted(json_lines(path.read_text()), key=lambda log: log["pid"] != process.pid)
    return outcome.result, client, server
