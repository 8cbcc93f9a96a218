"""This machine: private namespaces, the two CPUs, and which programs use which libfabric."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

SHM = Path("/dev/shm")
OUTER_MOUNTS = "BENCH_OUTER_MOUNTS"


class Refusal(Exception):
    """The comparison cannot be made, or would not be fair."""


@dataclass(frozen=True)
class Setup:
    fabmark: Optional[Path]
    fabtests: Optional[Path]
    bare: Path
    fi_pingpong: Optional[Path]
    ucx_perftest: Optional[Path]
    cpus: tuple[int, int]  # server, client
    rounds: int
    seconds: float


def isolate() -> None:
    """Run this program again with a network and a /dev/shm of its own.

    Any listener or shm file is then the current server's, and none outlives the program.
    """
    mounts = os.readlink("/proc/self/ns/mnt")
    if os.environ.get(OUTER_MOUNTS, mounts) != mounts:
        return
    prepare = f"ip link set lo up && mount -t tmpfs tmpfs {SHM}"
    unshare = ["unshare", "-rnm", "sh", "-c"]
    for tool in ("unshare", "ip", "mount", "taskset"):
        if not shutil.which(tool):
            raise Refusal(f"{tool} is not on PATH")
    trial = subprocess.run([*unshare, prepare], capture_output=True, text=True)
    if trial.returncode:
        raise Refusal(f"cannot make private namespaces: {trial.stderr.strip()}")
    os.environ[OUTER_MOUNTS] = mounts
    os.execvp("unshare", [*unshare, f'{prepare} && exec "$@"', "sh", sys.executable, *sys.argv])


def two_cpus() -> tuple[int, int]:
    """The first allowed CPU and the next on another core, as siblings share one core's units."""
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise Refusal("two CPUs are needed")

    def siblings(cpu: int) -> str:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return path.read_text() if path.exists() else str(cpu)

    return first, next((cpu for cpu in others if siblings(cpu) != siblings(first)), others[0])


def on_path(name: str) -> Optional[Path]:
    found = shutil.which(name)
    return Path(found) if found else None


def libfabric_of(program: Path) -> Path:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    match = re.search(r"libfabric\.so\S* => (/.*) \(0x", listing)
    if not match:
        raise Refusal(f"{program} resolves to no shared libfabric")
    return Path(match[1]).resolve()
