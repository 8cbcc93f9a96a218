"""Records with known figures, and reading a report back."""

import base64
import csv
import gzip
import html
import io
import json
import re

from support import run

NIC = {"interface": "eth2", "driver": "mlx5_core", "firmware": "22.39.10.2", "mtu": 9000,
       "mbit_per_s": 100000, "pci_address": "0000:3b:00.0", "numa_node": 1}
END = {"type": "end", "status": 0, "error": None}


def host(name, **more):
    return {"name": name, "cpu": "Xeon 6430", "cpus": 64, "kernel": "6.1.0", "libfabric": "2.6",
            "numa_nodes": 2, "nic": NIC, "cores": [3], "pinned": True, "devices": [],
            "buffer_bytes": 4096, "huge_page_bytes": 4096, **more}


def start(program="fi_rma_bw", **more):
    return {"type": "run", "format": 1, "program": program, "command": [program, "-p", "tcp"],
            "started": "2026-03-01T10:20:30Z", "role": "client", "provider": "tcp",
            "hosts": {"client": host("alder"), "server": host("birch")}, "same_host": False,
            "variables": {"provider": "tcp"}, "environment": {}, **more}


def plan(variant, point="writes", client="fi_rma_bw", server=None, **more):
    return {"variant": variant, "point": point, "repeat": 1,
            "commands": {"client": client, "server": server}, **more}


def rate(size, mb_per_s, **more):
    return {"type": "result", "provider": "tcp", "op": "write", "direction": "uni", "size": size,
            "window": 64, "slots": 64, "threads": 1, "mb_per_s": mb_per_s,
            "total_mb_per_s": mb_per_s, "usec_per_xfer": size / mb_per_s,
            "mxfers_per_s": mb_per_s / size, "ci95_pct": 1.5, "verified": False, "flags": [],
            **more}


def latency(size, usec, p99, **more):
    return rate(size or 1, (size or 1) / usec, op="msg", direction="pingpong", window=1, slots=1,
                min_usec=usec / 2, p50_usec=usec * 0.9, p99_usec=p99, p999_usec=p99 * 2,
                max_usec=p99 * 3, **more) | {"size": size}


def job(count, slow):
    """A full mesh in which one pair has a tenth of the others' rate."""
    pairs = [{"from": a, "to": b, "mb_per_s": 100 if (a, b) == slow else 1000}
             for a in range(count) for b in range(count) if a != b]
    return [start("fi_multinode", ranks=[host(f"rack{rank}") for rank in range(count)]),
            rate(65536, sum(pair["mb_per_s"] for pair in pairs), pattern="full_mesh", ranks=count,
                 pairs=pairs), END]


def conformance(reason, server="birch"):
    totals = dict.fromkeys(["crash", "timeout", "fail", "known", "pass", "notrun", "excluded"], 0)
    case = {"name": "truncates", "verdict": "fail", "reason": reason, "page": "fi_cq(3)",
            "rule": "olen is what was cut", "known": None, "objection": None}
    return {"type": "conformance", "format": 1, "started": "2026-03-01T10:00:00Z", "sets": ["all"],
            "server": server, "client": "127.0.0.1", "strict": False,
            "runs": [{"provider": "tcp", "libfabric": "2.6",
                      "totals": {"tests": totals | {"fail": 1},
                                 "cases": totals | {"fail": 1, "pass": 7}},
                      "tests": [{"name": "fi_truncation", "cases": [case], "sides": []}]}]}


def saved(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


class Page:
    def __init__(self, arguments):
        self.outcome = run(f"fabmark report {arguments} --output -").ok()
        self.html = self.outcome.out

    def text(self, section):
        """What a reader sees there, with single spaces."""
        (part,) = re.findall(f'<section id="{section}".*?</section>', self.html, re.DOTALL)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())

    def file(self, name):
        ((suffix, data),) = re.findall(f'download="{name}(.gz)?" href="[^,]*,([^"]*)"', self.html)
        return (gzip.decompress if suffix else bytes)(base64.b64decode(data)).decode()

    def rows(self, name):
        return list(csv.DictReader(io.StringIO(self.file(name))))
