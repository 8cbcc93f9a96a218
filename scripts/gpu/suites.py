"""Start a server and its client of either suite on loopback, and read what they print."""

import contextlib
import itertools
import json
import os
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator, Optional

import processes
from borrowed import LOOPBACK, SHM
from processes import Ended, Failed

# Below the ephemeral range, and from another place in each run of this script.
PORTS = range(10000, 30000)
TURNS = itertools.count(os.getpid() * 500)
PORT_TRIALS = 1000


@dataclass(frozen=True)
class Settings:
    fabmark: Path
    fabtests: Optional[Path]
    device: int
    direct_provider: str
    quick: bool

    @property
    def on_device(self) -> str:
        return f"-D cuda -i {self.device}"

    @property
    def staged(self) -> str:
        return f"{self.on_device} --stage"


def size_option(sizes: Iterable[int]) -> str:
    return "-S l:" + ",".join(map(str, sizes))


def free_port() -> int:
    for turn in itertools.islice(TURNS, PORT_TRIALS):
        port = PORTS[turn % len(PORTS)]
        with socket.socket() as trial, contextlib.suppress(OSError):
            trial.bind((LOOPBACK, port))
            return port
    raise Failed(f"cannot bind a port of {LOOPBACK}")


def serves(port: int) -> bool:
    """Connecting would use up the server's one client, so look for its shm file or listener."""
    if (SHM / f"{LOOPBACK}:{port}").exists():
        return True
    address = int.from_bytes(socket.inet_aton(LOOPBACK), sys.byteorder)
    return f" {address:08X}:{port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()


def commands(program: Path, flags: str, server: str, client: str, port: int) -> list[list[str]]:
    common = [str(program), *flags.split(), "-s", LOOPBACK]
    return [[*common, *server.split(), "-B", str(port)],
            [*common, *client.split(), "-P", str(port), LOOPBACK]]


def run_fabmark(program: Path, flags: str, server: str, client: str) -> list[Ended]:
    """Its client waits for the server, so the two start CUDA at the same time."""
    return processes.run(commands(program, f"{flags} --format json", server, client, free_port()))


def run_fabtests(program: Path, flags: str, server: str, client: str) -> list[Ended]:
    port = free_port()
    return processes.run(commands(program, f"{flags} -m", server, client, port),
                         lambda: serves(port))


@contextlib.contextmanager
def reading(sides: list[Ended]) -> Iterator[None]:
    """Turn output that cannot be understood into a failure of the run."""
    try:
        yield
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise Failed(f"unexpected output ({error!r}): {sides[-1].stdout[-200:]!r}",
                     sides) from error


def records(side: Ended, kind: str) -> list[dict[str, Any]]:
    return [record for record in map(json.loads, side.stdout.splitlines())
            if record["type"] == kind]
