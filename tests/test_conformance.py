"""The conformance programs themselves, over real providers and over the strict one."""

import json
import shlex

import pytest
from support import (BUILD, ROOT, Process, asan, gpudirect, libfabric_version, needs_toolkit, run,
                     sanitizer_runtime, strict)

PROVIDERS = ["shm", "tcp", "tcp;ofi_rxm", "sockets", "udp", "udp;ofi_rxd"]
# The benchmarks have their own tests on the strict provider.
BENCHMARKS = "-e 'pingpong,_bw'"


def conform(tmp_path, arguments, environment=None):
    """The environment goes to the programs alone, as a sanitizer cannot be preloaded in Python."""
    exported = " ".join(f"-E {shlex.quote(f'{name}={value}')}"
                        for name, value in (environment or {}).items())
    command = f"fabmark conform -N --json {tmp_path}/json {exported} {arguments}"
    outcome = Process(command).finish(600)
    assert outcome.status == 0, outcome.out[outcome.out.find("Total Pass"):] + outcome.err
    (result,) = json.loads((tmp_path / "json").read_text())["runs"]
    return [(test["name"], case) for test in result["tests"] for case in test["cases"]]


def passed(cases):
    return [name for name, case in cases if case["verdict"] == "pass"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_quick_set_is_green(tmp_path, provider):
    if provider == "tcp;ofi_rxm" and libfabric_version() < (1, 18):
        pytest.skip("this libfabric's tcp is that, for all but connected endpoints")
    if provider == "tcp;ofi_rxm" and sanitizer_runtime():
        pytest.skip("clearing its pools takes over a minute under the sanitizer")
    # ofi_rxd serves all but the datagram tests of udp.
    narrowed = "-e '^(?!.*dgram|fi_mcast)'" if provider == "udp" else ""
    # Recognising the one leak of sockets takes whole stacks, as tests/test_rma_bw.py has them.
    cases = conform(tmp_path, f"-t quick,regression {narrowed} '{provider}'",
                    asan("detect_leaks=0") if provider == "sockets" else None)
    assert len(passed(cases)) > (20 if provider == "udp" else 200)
    assert not [(name, case["name"]) for name, case in cases
                if case["verdict"] == "pass" and case["known"]]
    assert all(case["reason"] for _, case in cases if case["verdict"] == "notrun")


def test_every_case_obeys_the_mode_bits(tmp_path):
    cases = conform(tmp_path, f"-t quick {BENCHMARKS} tcp", strict(demand="all"))
    assert len(passed(cases)) > 200


@needs_toolkit
def test_data_cases_run_on_device_memory(tmp_path):
    others = "-e 'fi_msg_sockets,fi_cm_data,fi_mcast,fi_loopback,multi_ep.*-[AQ]'"
    cases = conform(tmp_path, f"-t functional {others} -L '-D cuda' -C '-D cuda' tcp",
                    gpudirect(demand="all"))
    assert len(passed(cases)) > 150


def test_every_program_is_in_a_set():
    lines = run("fabmark conform -t all --list").ok().out.splitlines()
    listed = {line.split()[0] for line in lines}
    sources = {path.stem for path in ROOT.glob("functional/*.c")}
    assert sources <= {name.removeprefix("fi_") for name in listed}
    assert all((BUILD / "bin" / name).exists() for name in listed)
