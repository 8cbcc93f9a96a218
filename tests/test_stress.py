"""fi_rdm_stress: its cases, its scripts, and what its failures say."""

import json
import os
import signal
from pathlib import Path

import pytest
from support import Process, local, pair, run, strict, wait_for

SCRIPT = [{"op": "msg_req", "size": 700, "count": 2},
          {"op": "write_req", "size": "70k", "offset": 3},
          {"op": "write_resp"}, {"op": "msg_resp", "count": 2}, {"op": "goodbye"}, {"op": "hello"},
          {"op": "read_req", "size": 1000000}, {"op": "sleep", "ms": 1}, {"op": "exit"}]
SMALL = "-n 1 -C 1"


def saved(path, entries):
    text = f'\ufeff"\nA comment, as fabtests\' files have.\n"\n{json.dumps(entries, indent=1)}\n'
    path.write_bytes(text.replace("\n", "\r\n").encode())
    return path


def verdicts(outcome):
    return {record["name"]: record["result"] for record in outcome.records[:-1]}


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


@pytest.mark.parametrize("provider", ["shm", "'udp;ofi_rxd'"])
def test_every_case_passes_or_is_a_known_failure(provider):
    cases = local(f"fi_rdm_stress -p {provider}").ok().records[:-1]
    assert len(cases) == len(run("fi_rdm_stress --list --format json").ok().records)
    assert all((case["result"] == "pass") != bool(case["known"]) for case in cases)
    assert sum(case["result"] == "pass" for case in cases) > len(cases) / 2


def test_it_obeys_the_mode_bits():
    outcome = local(f"fi_rdm_stress -p tcp --case polite,killed-write {SMALL}",
                    strict(demand="all"))
    assert verdicts(outcome.ok()) == {"polite": "pass", "killed-write": "pass"}


def test_the_client_alone_has_the_script(tmp_path):
    path = saved(tmp_path / "secret.json", SCRIPT)
    server, client = pair("fi_rdm_stress -V", f"fi_rdm_stress -p tcp {SMALL} -u {path}")
    assert verdicts(server.ok()) == verdicts(client.ok()) == {"script": "pass"}
    assert "the write of 71680 bytes" in server.err
    assert "secret" not in server.out + server.err


def test_a_bad_script_is_refused_before_the_server_is_sought(tmp_path):
    path = saved(tmp_path / "bad.json", [*SCRIPT[:2], {"op": "tag_req", "size": -4}])
    outcome = run(f"fi_rdm_stress --format json -u {path} 127.0.0.1")
    assert outcome.failed(1, str(path), "entry 3, key 'size'").records[0]["type"] == "end"
    run(f"fi_rdm_stress -u {path}").failed(1, "-u is for the client")
    local(f"fi_rdm_stress -u {tmp_path}/none").failed(2, "No such file")


def test_the_seed_of_a_failure_replays_it():
    def play(seed):
        return local(f"fi_rdm_stress -p shm --case polite {SMALL} --requests 1 --seed {seed}",
                     strict(fault="flip:0+:1999", min_size=2000))

    # Seed 1 asks for too little to meet the fault, 5 for a large read, and 6 for a large message.
    play(1).ok()
    play(5).failed(5, "on the server: --seed 5, round 1", "the read of", "byte 1999 of")
    first = play(6).failed(5, "on the client: --seed 6, round 1", "entry 2", "byte 1999 of")
    assert play(6).records[0]["reason"] == first.records[0]["reason"]


def test_a_hang_names_the_seed_and_the_step(tmp_path):
    path = saved(tmp_path / "one.json", [{"op": "noop"}, {"op": "tag_req", "size": 5000},
                                         {"op": "tag_resp"}])
    outcome = local(f"fi_rdm_stress -p shm {SMALL} --seed 9 --timeout 1.5 -u {path}",
                    strict(fault="hang:0", min_size=5000))
    outcome.failed(110, "--seed 9, round 1", "entry 3, tag_resp: waiting for the server's message")


def test_an_interrupted_run_leaves_no_process_and_no_file(tmp_path):
    path = saved(tmp_path / "slow.json", [{"op": "sleep", "ms": 60000}])
    process = Process(f"fi_rdm_stress -p shm --local -n 1 -C 2 -u {path}")
    wait_for(lambda: len(os.listdir("/dev/shm")) == 3)
    members = family(process.pid)
    process.popen.send_signal(signal.SIGTERM)
    # Every member has the same standard output, so this waits for them all.
    assert process.finish().status == -signal.SIGTERM and len(members) == 7
    assert not os.listdir("/dev/shm")
