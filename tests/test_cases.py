"""What every conformance program has from its harness: verdicts, isolation, known failures."""

import json
import os
import signal
from pathlib import Path

import pytest
import yaml
from support import (Process, libfabric_version, local, new_port, pair, run, start_pair, strict,
                     wait_for)

CASES = "fi_cq_data -p tcp -e msg --case senddata,no-data"


def verdicts(outcome):
    return {record["name"]: record["result"] for record in outcome.records[:-1]}


def known(path, **entry):
    version = "%d.%d" % libfabric_version()
    line = json.dumps({"provider": "TCP*", "libfabric": version, "program": "fi_cq_data",
                       "case": "no-*", "result": "fail", "shows": "byte 0 of", "reason": "Why.",
                       **entry})
    path.write_bytes(f"\ufeff# mine\r\n\r\n{line}\r\n".encode())
    return f"--known-failures {path}"


def case_process(parent):
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
    wait_for(children.read_text)
    return int(children.read_text().split()[0])


def test_the_list_has_needs_and_rules_and_follows_the_options():
    listed = {case["name"]: case for case in run("fi_cq_data --list --format json").ok().records}
    assert listed["tsenddata"]["needs"] == "FI_TAGGED, remote CQ data"
    assert listed["tsenddata"]["page"] == "fi_tagged(3)" and "writedata" not in listed
    assert run("fi_cq_data --list -o writedata --case 'WRITE*'").ok().out.count("fi_rma(3)") == 2


@pytest.mark.parametrize("command, words", [
    ("fi_cq_data --case sendata", "no such case"),
    ("fi_cq_data --local --case writedata", "applies with these options"),
    ("fi_cq_data -w 5", "it times nothing"),
    ("fi_dom_test 127.0.0.1", "takes no host"),
    ("fi_dom_test -p tpc", "no such provider"),
])
def test_refusals(command, words):
    run(command).failed(1, words)


def test_a_skip_names_the_capability_and_is_61_on_both_sides():
    for side in pair("fi_cq_data", "fi_cq_data -p udp -e dgram --case senddata"):
        assert side.failed(61).records[0]["reason"].endswith("does not offer remote CQ data")


@pytest.mark.parametrize("fault, status, result, words", [
    ("flip:1:7", 5, "fail", "on the server: byte 7 of buffer 1 (200 bytes): expected 0x"),
    ("short:1", 1, "fail", "length of the receive into buffer 1: expected 200, found 199"),
    ("error:1", 1, "fail", "on the client: the send of 200 bytes: expected success"),
    ("hang:1", 110, "timeout", "on the client: waiting for the completion of the send"),
    ("block:1", 110, "timeout", "on the client: fi_send"),
])
def test_both_sides_explain_a_failure_and_the_other_cases_go_on(fault, status, result, words):
    timeout = "--timeout 2" if result == "timeout" else ""
    environment = strict(fault=fault)
    server, client = pair(f"fi_cq_data {timeout}", f"{CASES} {timeout}", environment, environment)
    for side in server, client:
        assert verdicts(side.failed(status, words)) == {"senddata": "pass", "no-data": result}
    assert server.records[1]["reason"] == client.records[1]["reason"]


def test_a_crash_ends_one_case_and_leaves_nothing():
    environment = strict(fault="block:0")
    server, client = start_pair("fi_cq_data", "fi_cq_data -p shm --case senddata,no-data",
                                environment, environment)
    for seen in "senddata", "no-data":
        wait_for(lambda: len(os.listdir("/dev/shm")) == 2)
        os.kill(case_process(client), signal.SIGKILL)
        for side in client, server:
            side.read_until(f'"name":"{seen}"')
    for side in server.finish(), client.finish():
        assert verdicts(side.failed(1, "on the client: the process ended by signal")) == {
            "senddata": "crash", "no-data": "crash"}


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 4), (signal.SIGKILL, 104)])
def test_the_end_of_one_side_ends_the_other(number, status):
    server, client = start_pair("fi_cq_data", "fi_cq_data -p shm", strict(fault="hang:0"),
                                strict(fault="hang:0"))
    wait_for(lambda: len([name for name in os.listdir("/dev/shm") if ":" in name]) == 2)
    orphan = case_process(client)
    client.popen.send_signal(number)
    assert client.finish().status == -number
    assert server.finish().status == status
    # A side that is killed while its endpoint opens cannot clear up; the survivor must.
    if number == signal.SIGKILL:
        Path(f"/dev/shm/{orphan}:{os.getuid()}:0").unlink(missing_ok=True)


def test_a_frozen_peer_is_a_timeout():
    port = new_port()
    server = Process(f"fi_cq_data -B {port} --timeout 1", strict(fault="hang:0"))
    client = Process(f"{CASES} -P {port} 127.0.0.1", strict(fault="hang:0"))
    case_process(client)
    os.killpg(client.pid, signal.SIGSTOP)
    server.finish().failed(110, "no sign of life from the client")


def test_a_known_failure_passes_the_run_unless_it_is_strict(tmp_path):
    command = f"{CASES} {known(tmp_path / 'known')}"
    case = local(command, strict(fault="flip:1")).ok().records[1]
    assert (case["result"], case["known"]) == ("fail", "Why.")
    local(f"{command} --strict", strict(fault="flip:1")).failed(5, "byte 0 of")
    assert "no longer fails: Why." in run(f"{command} --local").ok().out


@pytest.mark.parametrize("entry", [{"shows": "length"}, {"libfabric": "1.0-1.1"},
                                   {"result": "crash"}, {"endpoint": "rdm"}], ids=str)
def test_another_failure_is_not_the_known_one(tmp_path, entry):
    local(f"{CASES} {known(tmp_path / 'known', **entry)}", strict(fault="flip:1")).failed(5)


def test_a_known_hang_is_not_waited_out(tmp_path):
    entry = known(tmp_path / "known", result="timeout", shows="completion of the send")
    outcome = local(f"{CASES} {entry} --timeout 3600", strict(fault="hang:1")).ok()
    assert verdicts(outcome)["no-data"] == "timeout"


@pytest.mark.parametrize("entry, words", [({"libfabric": "new"}, "such as 2.6"),
                                          ({"case": 1}, "string"), ({"typo": ""}, "typo")])
def test_a_bad_known_failure_is_named_with_its_line(tmp_path, entry, words):
    run(f"fi_dom_test {known(tmp_path / 'known', **entry)}").failed(1, "line 3", words)


def test_formats():
    table = run("fi_dom_test -p shm --case several").ok().out.splitlines()
    assert table[0] == "Running several [fi_domain(3), shm]...PASS!"
    assert table[1].startswith("Summary: all tests passed")
    listed = yaml.safe_load(run("fi_dom_test -p shm --case several -m").ok().out)
    assert [item["type"] for item in listed] == ["case", "end"]
    with open("/dev/full", "w") as full:
        run("fi_dom_test -p shm", stdout=full).failed(28, "cannot write")


@pytest.mark.parametrize("options", ["-t counter -l -K", "-c sread -U", "-c fd -e msg", "-c yield"])
def test_shared_options(options):
    outcome = local(f"fi_cq_data -p sockets --case senddata,no-data {options}").ok()
    assert set(verdicts(outcome).values()) == {"pass"}


def test_what_either_side_knows_excuses_both(tmp_path):
    for side in pair(f"fi_cq_data {known(tmp_path / 'known')}", CASES, strict(fault="flip:1"),
                     strict(fault="flip:1")):
        assert side.ok().records[1]["known"] == "Why."
