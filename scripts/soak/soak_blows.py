"""Kills, freezes or interrupts one peer at a random moment, and judges the other."""

import contextlib
import importlib
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from soak_relay import Relay
from soak_sides import PATIENCE, Side, clear_shared_memory, comes_true

PORT = 9228
FAR_ADDRESS = "10.9.0.2"
ITERATIONS = 40
PHASE_CHECK = 2  # of a 'pass' message: the last pass of a size
STATUS_AFTER = {signal.SIGKILL: 104, signal.SIGSTOP: 110, signal.SIGINT: 4, signal.SIGTERM: 4}


@dataclass
class Blow:
    command: str
    is_benchmark: bool
    is_far: bool  # the server is in another network namespace
    leader: int | None  # the side that is interactive
    victim: int  # 0 is the server
    sent: signal.Signals
    message: int  # it falls at this one, or after `seconds`
    seconds: float
    lag: float


@dataclass
class Scene:
    """What had happened by the end."""
    moment: str = ""  # the last message before the blow, if there was time for one
    checks: int = 0
    victims: tuple[int, ...] = ()


def benchmarks() -> list[str]:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
    return [re.sub(r" -p \S+", "", line) for line in importlib.import_module("support").WORKLOADS]


def paired_tests(folder: Path) -> list[str]:
    helps = {path.name: subprocess.check_output([path, "--help"], text=True)
             for path in sorted(folder.glob("fi_*"))}
    # The peers of fi_mcast meet in a multicast group, and have no control socket.
    return [name for name, text in helps.items()
            if "--iface" in text and "--case" in text and name != "fi_mcast"]


@contextlib.contextmanager
def far_host() -> Iterator[list[str]]:
    """The prefix that runs a command at the far end of two links."""
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout
        keeper.stdout.readline()
        prefix = ["nsenter", f"--net=/proc/{keeper.pid}/ns/net"]
        for link in (0, 1):
            subprocess.run(f"ip link add net{link} type veth peer name net{link} "
                           f"netns {keeper.pid}".split(), check=True)
            for number, ip in enumerate((["ip"], [*prefix, "ip"]), 1):
                subprocess.run([*ip, "-batch", "-"], check=True, text=True,
                               input=f"address add 10.9.{link}.{number}/24 dev net{link}\n"
                                     f"link set net{link} up\nlink set lo up\n")
        comes_true(lambda: subprocess.check_output(["ip", "link"]).count(b"state UP") == 2)
        yield prefix


def draw(rng: random.Random, program: str, is_benchmark: bool) -> Blow:
    sent = rng.choice([signal.SIGKILL, signal.SIGSTOP] * 4 + [signal.SIGINT, signal.SIGTERM])
    providers = ["udp"] if "dgram" in program else ["tcp"] if re.match(
        "fi_(msg|cm_)", program) else ["tcp", "shm"]
    provider = rng.choice([*providers, "auto"])
    command = f"{program} -p {provider} --timeout {1 if sent == signal.SIGSTOP else 10}"
    leader = None
    if is_benchmark:
        size = 8 if re.search("atomic|dgram", program) else rng.choice([8, 5000, 300000])
        work = rng.choice(["--duration 60", f"-I {ITERATIONS} --sweep warmup=0,1,2,3,4,5,6,7",
                           f"-I {ITERATIONS} -w 1"])
        command += f" -S {size} {work} {rng.choice(['', '-v', '-c sread'])}"
        leader = rng.randrange(2) if "-w" in work else None
    return Blow(command, is_benchmark, rng.random() < 0.25, leader, rng.randrange(2), sent,
                round(300 ** rng.random() ** 0.6), rng.uniform(0.2, 1),
                rng.choice([0, rng.uniform(0, 0.003)]))


def strike(blow: Blow, victim: Side, scene: Scene) -> None:
    time.sleep(blow.lag)
    # Stopped first, so that it starts no process that is not on the list.
    os.killpg(victim.pid, signal.SIGSTOP)
    scene.victims = (victim.pid, *victim.members())
    if blow.sent != signal.SIGSTOP:
        os.kill(victim.pid, blow.sent)
        os.killpg(victim.pid, signal.SIGCONT)


def play(blow: Blow, relay: Relay, victim: Side, survivor: Side) -> Scene:
    scene, count, last = Scene(), 0, "greeting"
    due = time.monotonic() + blow.seconds
    for message in relay.messages():
        if message:
            count, last = count + 1, message.body["type"]
            scene.checks += message.body.get("phase") == PHASE_CHECK
        now = time.monotonic()
        if not scene.moment and (count >= blow.message or now > due) and not victim.has_ended():
            strike(blow, victim, scene)
            scene.moment = last
        if survivor.has_ended() or now > due + PATIENCE:
            break
    return scene


def faults_of(blow: Blow, scene: Scene, victim: Side, survivor: Side) -> Iterator[str]:
    if not comes_true(survivor.has_ended):
        yield "the survivor hangs"
        return
    status, records = survivor.popen.returncode, survivor.records()
    # The blow may come too late, or to a run that the provider cannot do.
    if status not in (STATUS_AFTER[blow.sent], 0, 61) or records[-1].get("status") != status:
        yield f"status {status}"
    if status == 0 and "--duration" in blow.command:
        yield "success without a peer"
    results = [record for record in records if record["type"] == "result"]
    if blow.is_benchmark and (len(results) > scene.checks
                              or any(result["iterations"] != ITERATIONS for result in results)):
        yield "a figure from an unfinished pass"
    if any(record.get("result") in ("fail", "crash") and not record["known"] for record in records):
        yield "the provider is blamed"
    if survivor.members():
        yield "the survivor left a process"
    if blow.sent != signal.SIGSTOP and not comes_true(lambda: not victim.members()):
        yield "the victim left a process"


def excused_files(blow: Blow, scene: Scene) -> tuple[str, ...]:
    """How the names begin that a victim had no chance to remove."""
    if blow.sent not in (signal.SIGKILL, signal.SIGSTOP):
        return ()
    return (*(f"{pid}:" for pid in scene.victims), *(["fabmark-"] if blow.victim == 0 else []))


def deal(folder: Path, blow: Blow, far: list[str]) -> tuple[str, list[str]]:
    """The moment at which it fell, and the faults that it brought out."""
    commands = [blow.command + " --interactive" * (blow.leader == side) for side in (0, 1)]
    with (Relay() as relay, Side(folder, commands[0], far if blow.is_far else ()) as server,
          Side(folder, f"{commands[1]} -P {relay.port} 127.0.0.1") as client):
        sides = [server, client]
        if blow.leader is not None:
            sides[blow.leader].type("run\nset warmup 2\nrun\nlist\n")
        try:
            relay.join((FAR_ADDRESS if blow.is_far else "127.0.0.1", PORT), PATIENCE)
        except OSError as error:
            return "", [f"no start ({error}): {blow}\n{server.errors()}{client.errors()}"]
        victim, survivor = sides[blow.victim], sides[1 - blow.victim]
        scene = play(blow, relay, victim, survivor)
        faults = list(faults_of(blow, scene, victim, survivor))
        said = survivor.errors()[-300:]
    faults += [f"{name} is left in /dev/shm" for name in clear_shared_memory()
               if not name.startswith(excused_files(blow, scene))]
    return scene.moment, [f"{fault}: {blow}, at '{scene.moment}'\n{said}" for fault in faults]


def run(folder: Path, rng: random.Random, count: int) -> Iterator[str]:
    groups = [paired_tests(folder), benchmarks()]
    moments: Counter[str] = Counter()
    with far_host() as far:
        while moments.total() < count:
            is_benchmark = rng.random() < 0.6
            blow = draw(rng, rng.choice(groups[is_benchmark]), is_benchmark)
            moment, faults = deal(folder, blow, far)
            moments.update([moment] if moment else [])
            yield from faults
    print(f"{count} blows over {sum(map(len, groups))} workloads, after these messages:",
          ", ".join(f"{name} {number}" for name, number in moments.most_common()))
