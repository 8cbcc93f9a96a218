"""One persistent server, and a crowd of clients of which most are broken."""

import contextlib
import os
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from soak_relay import Relay, call
from soak_sides import PATIENCE, Side, clear_shared_memory, comes_true

SERVER = ("127.0.0.1", 9228)
LIMIT_MIB = 256
OVERSHOOT_MIB = 128  # what a provider may take between two looks
WORK = ["", "-o read", "-o writedata -v", "--sweep window=1,4", "-e msg -p tcp", "-p tcp", "-p shm"]
ODD_VALUES: list[Any] = [None, True, -1, 0, 1, 3, 1 << 20, 1 << 31, (1 << 63) - 1, 0.5, "", "1g",
                         "../planted", "%n%s", "x" * 5000, "00" * 200, [], {}, [[]] * 100]
ODD_OPTIONS = [("output", "planted"), ("rules", "planted"), ("config", "planted"),
               ("av-name", "planted"), ("device", "cuda"), ("memory-limit", "1t"),
               ("sweep", "rules=planted"), ("provider", "./planted.so"), ("window", "1048576"),
               ("provider", "tcp;ofi_hook_monitor"), ("rank", "ofi_hook_trace=999"),
               ("slots", "16777216"), ("size", "1g")]


def spoil(rng: random.Random, value: Any) -> Any:
    """The same with one part, at any depth, replaced."""
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        key: Any = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = spoil(rng, value[key])
        return value
    return rng.choice(ODD_VALUES)


class Crowd:
    """Each kind of client is a method that returns the fault that it saw, if any."""

    def __init__(self, folder: Path, rng: random.Random) -> None:
        self.folder, self.rng = folder, rng
        self.pids: set[str] = set()

    def client(self, options: str) -> Side:
        client = Side(self.folder, f"fi_rma_bw -I 8 -w 1 {options} {SERVER[0]}")
        self.pids.add(str(client.pid))
        return client

    def expect(self, options: str, status: int) -> str | None:
        with self.client(options) as client:
            if comes_true(client.has_ended) and client.popen.returncode == status:
                return None
            return f"'{options}' gave status {client.popen.returncode}: {client.errors()[-300:]}"

    def honest(self) -> str | None:
        return self.expect(f"-S 5000 {self.rng.choice(WORK)}", 0)

    def greedy(self) -> str | None:
        return self.expect(self.rng.choice(["-S 4m", "-S 1t", "-S 1 -W 1048576", "-S 8 --slots 1e7",
                                            "-S 4m --sweep window=1,64"]), 12)

    def stray(self) -> None:
        with call(SERVER, PATIENCE) as connection, contextlib.suppress(OSError):
            connection.sendall(self.rng.choice([b"", b"GET / HTTP/1.1\r\n\r\n", b"fabmarC\1",
                                                b"fabmarC\2"])
                               + self.rng.randbytes(self.rng.choice([0, 3, 100])))

    def relayed(self, target: int, act: Callable[[dict[str, Any], Side], None]) -> str | None:
        """A real client, until `act` has had its message of that number."""
        options = f"-S 5000 {self.rng.choice(WORK)}"
        with Relay() as relay, self.client(f"{options} -P {relay.port}") as client:
            relay.join(SERVER, PATIENCE)
            deadline = time.monotonic() + PATIENCE
            for message in relay.messages():
                if message and message.from_client and (target := target - 1) == 0:
                    act(message.body, client)
                if time.monotonic() > deadline:
                    return f"a hang with '{options}'"
        return None

    def dying(self) -> str | None:
        return self.relayed(self.rng.randint(1, 40), lambda _, client: client.popen.kill())

    def lying(self) -> str | None:
        def act(body: dict[str, Any], _: Side) -> None:
            key = self.rng.choice([key for key in body if key != "type"])
            body[key] = spoil(self.rng, body[key])
        return self.relayed(self.rng.randint(1, 40), act)

    def presuming(self) -> str | None:
        def act(hello: dict[str, Any], _: Side) -> None:
            hello["options"].update([self.rng.choice(ODD_OPTIONS)])
        return self.relayed(1, act)


def footprint(server: Side) -> tuple[int, int]:
    """Its KiB of memory and its descriptors, between clients."""
    comes_true(lambda: server.members() == [server.pid])
    status = Path(f"/proc/{server.pid}/status").read_text()
    return (int(re.findall(r"RssAnon:\s*(\d+)", status)[0]),
            len(os.listdir(f"/proc/{server.pid}/fd")))


def run(folder: Path, rng: random.Random, count: int) -> Iterator[str]:
    crowd = Crowd(folder, rng)
    kinds: list[Callable[[], str | None]] = [crowd.honest, crowd.greedy, crowd.stray, crowd.dying,
                                             crowd.presuming, *[crowd.lying] * 3]
    seen: Counter[str] = Counter()
    command = f"fi_rma_bw --persistent --timeout 1 --memory-limit {LIMIT_MIB}m"
    with tempfile.TemporaryDirectory() as home, Side(folder, command, cwd=home) as server:
        yield from filter(None, [crowd.honest()])
        before = footprint(server)
        for kind in [*rng.choices(kinds, k=count - 1), crowd.honest]:
            seen[kind.__name__] += 1
            yield from filter(None, [kind()])
        after = footprint(server)
        if after[0] > before[0] + 64 or after[1] != before[1]:
            yield f"the server grew from {before} to {after} (KiB, descriptors)"
        yield from re.findall(".*\n.*ended by signal.*", server.errors())
        yield from (f"the server made the file {name}" for name in os.listdir(home))
        yield from (f"{name} is left in /dev/shm" for name in clear_shared_memory()
                    if name.split(":")[0] not in crowd.pids)
        server.popen.terminate()
        usage = os.wait4(server.pid, 0)[2]
    if usage.ru_maxrss > (LIMIT_MIB + OVERSHOOT_MIB) * 1024:
        yield f"a client made the server take {usage.ru_maxrss} KiB"
    print(f"{count} clients ({', '.join(f'{number} {name}' for name, number in seen.items())}): "
          f"{before[0]} to {after[0]} KiB, {before[1]} to {after[1]} descriptors, "
          f"at most {usage.ru_maxrss // 1024} MiB for one client")
