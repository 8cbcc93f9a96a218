"""The system under test: each fact about each side, and the variants that it holds for."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ..results import Process, items, number, table
from ..results_yaml import Record
from . import words
from .curves import Study, grouped

SIDES = ("client", "server")
MOST_VALUES = 8
NOT_RECORDED = "not recorded"


def described(record: Record, *forms: tuple[str, str]) -> str:
    """Each form is a field's name and its text, and is left out if the field is unknown."""
    return ", ".join(dict.fromkeys(form.format(record[name]) for name, form in forms
                                   if record.get(name) is not None))


def pinning(host: Record, process: Process, side: str) -> str:
    cores = words.ranges(core for core in items(host.get("cores")) if isinstance(core, int))
    is_pinned = host.get("pinned")
    if is_pinned is None and process.run.get("role") == side:
        is_pinned = bool(table(process.run.get("variables")).get("pin-core"))
    return cores and ("allowed cores {}" if is_pinned is None else "pinned to {}" if is_pinned
                      else "not pinned; cores {}").format(cores)


def huge_pages(host: Record) -> str:
    huge, whole = number(host.get("huge_page_bytes")), number(host.get("buffer_bytes"))
    if huge is None or not whole:
        return ""
    return "all" if huge >= whole else "some" if huge else "none"


def host_facts(process: Process, side: str) -> dict[str, str]:
    host = process.host(side)
    nic = table(host.get("nic"))
    memory, speed = number(host.get("memory_bytes")), number(nic.get("mbit_per_s"))
    lacking = "not reported" if nic else "no NIC in use" * ("nic" in host)
    return {
        "Host": described(host, ("name", "{}")),
        "CPU": described(host, ("cpu", "{}"), ("machine", "{}"), ("cpus", "{} logical CPUs")),
        "NUMA nodes": described(host, ("numa_nodes", "{}")),
        "Memory": words.size(memory, True) if memory else "",
        "Operating system": described(host, ("os", "{}"), ("kernel", "kernel {}")),
        "NIC": described(nic, ("interface", "{}"), ("driver", "driver {}"),
                         ("pci_address", "PCI {}"), ("numa_node", "NUMA node {}")) or lacking,
        "Firmware": described(nic, ("firmware", "{}")) or lacking,
        "Link speed": words.link_speed(speed) if speed else lacking,
        "MTU": described(nic, ("mtu", "{}")) or lacking,
        "GPU": "; ".join(described(table(device), ("name", "{}"), ("pci_address", "PCI {}"),
                                   ("driver", "driver {}"), ("runtime", "runtime {}"))
                         for device in items(host.get("devices")))
        or "none in use" * ("devices" in host),
        "libfabric": described(host, ("libfabric", "{}"), ("libfabric_api", "built for API {}")),
        "fabmark": described(host, ("fabmark", "{}")),
        "Provider": described(process.run, ("provider", "{}")),
        "Fabric and domain": described(host, ("fabric", "{}"), ("domain", "{}")),
        "Progress": described(host, ("progress", "{}")),
        "Pinning": pinning(host, process, side),
        "Transparent huge pages": described(host, ("transparent_huge_pages", "{}")),
        "Buffers on huge pages": huge_pages(host),
        "FI_* variables": environment(process, side)}


def environment(process: Process, side: str) -> str:
    """Only the side that wrote the results records its own."""
    is_own = process.run.get("role") == side or table(process.run.get("variables")).get("local")
    found = process.run.get("environment") if is_own else process.plan.get(f"{side}_environment")
    if not isinstance(found, dict):
        return ""
    return "\n".join(f"{name}={value}" for name, value in sorted(found.items())) or "none set"


@dataclass(frozen=True)
class Fact:
    name: str
    sides: list[list[tuple[str, str]]]  # each value, and where it holds if not everywhere


def cell(values: dict[str, dict[str, None]]) -> list[tuple[str, str]]:
    shown = [(value, words.listing(labels) * (len(values) > 1))
             for value, labels in list(values.items())[:MOST_VALUES]]
    return shown + [(f"and {len(values) - MOST_VALUES:,} more", "")] * (len(values) > MOST_VALUES)


def facts(study: Study) -> list[Fact]:
    found: dict[str, dict[str, dict[str, dict[str, None]]]] = defaultdict(
        lambda: {side: defaultdict(dict) for side in SIDES})
    labels: dict[Process, dict[str, None]] = defaultdict(dict)
    for curve in study.curves:
        for process in curve.processes:
            labels[process][curve.label] = None
    for variant, process in study.processes:
        for side in SIDES if process.run else ():
            for name, value in host_facts(process, side).items():
                found[name][side][value or NOT_RECORDED] |= labels.get(process) or {variant: None}
    return [Fact(name, [cell(sides[side]) for side in SIDES]) for name, sides in found.items()]


def rank_hosts(process: Process) -> Iterator[tuple[str, str, str]]:
    """The ranks, name and hardware of each host of a job."""
    hosts = enumerate(map(table, items(process.run.get("ranks"))))
    described_hosts = [(rank, described(host, ("name", "{}")), described(
        host | table(host.get("nic")), ("cpu", "{}"), ("interface", "{}"), ("driver", "driver {}"),
        ("firmware", "firmware {}"), ("mbit_per_s", "{} Mbit/s"), ("mtu", "MTU {}"),
        ("libfabric", "libfabric {}"))) for rank, host in hosts]
    for alike in grouped(described_hosts, lambda host: host[2]):
        yield (words.ranges(rank for rank, _, _ in alike),
               words.listing((name for _, name, _ in alike), 16), alike[0][2])
