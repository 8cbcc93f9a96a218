"""Where values come from, and changing them between measurements."""

import csv
import json
import subprocess

import pytest
from support import (Process, gpudirect, json_lines, local, needs_toolkit, new_port, pair, run,
                     strict)

QUICK = "-I 70 -w 3"


def shown(options="", env=None, program="fi_rma_bw"):
    outcome = run(f"{program} --show-config --format json {options}", env).ok()
    return {record["name"]: record for record in outcome.records}


def settings(outcome, *names):
    return [tuple(result["settings"][name] for name in names) for result in outcome.ok().results]


class Console:
    def __init__(self, command, env=None):
        self.process = Process(f"{command} --interactive --format json", env,
                               stdin=subprocess.PIPE)

    def ask(self, line):
        """The error, and the records that came before the reply."""
        self.process.seen = b""
        self.process.popen.stdin.write(line.encode() + b"\r\n")
        self.process.popen.stdin.flush()
        self.process.read_until('"type":"reply"')
        *records, reply = json_lines(self.process.seen.decode())
        return reply["error"], [record for record in records if record["type"] != "run"]

    def do(self, *lines):
        for line in lines:
            error, records = self.ask(line)
            assert error is None
        return records


def test_each_source_beats_the_one_before(tmp_path):
    path = tmp_path / "config"
    path.write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n Window = 2 \r\nslots=3 # why\r\nCQ_BATCH = 4\r\n"
                     b'provider = "TCP; ofi_rxm"\r\nverify\r\nuse-fi-more = Yes\r\nthreads = 2\r\n')
    variables = shown(f"--config {path} -W 32 --verify=off",
                      {"FABMARK_WINDOW": "16", "FABMARK_SLOTS": "5", "FABMARK_INJECT": ""})
    found = {name: (record["value"], record["source"]) for name, record in variables.items()
             if record["source"] != "default" and name not in ("config", "format")}
    assert found == {"window": (32, "command line"), "slots": (5, "environment"),
                     "cq-batch": (4, "config file"), "provider": ("tcp;ofi_rxm", "config file"),
                     "verify": (False, "command line"), "use-fi-more": (True, "config file")}
    assert all(record["meaning"] for record in variables.values())
    scopes = {name: (variables[name]["settable"], variables[name]["both_sides"])
              for name in ("window", "provider", "rules", "pin-core")}
    assert scopes == {"window": (True, True), "provider": (False, True), "rules": (True, False),
                      "pin-core": (False, False)}


def test_a_value_from_the_environment_holds_for_both_sides():
    for side in pair("fi_rma_bw", f"fi_rma_bw -S 8 {QUICK}",
                     server_env={"FABMARK_WINDOW": "7", "FABMARK_THREADS": "2"}):
        assert side.result["window"] == 7


def test_what_does_not_apply_is_noted():
    outcome = run("fi_rdm_pingpong --show-config", {"FABMARK_WINDOW": "8", "FABMARK_HOME": "/"})
    assert "window does not apply" in outcome.ok().err and "FABMARK_HOME" in outcome.err


@pytest.mark.parametrize("text, words", [
    (b"slots = 1\n\nwindw = 8\n", "line 3: no variable 'windw'; did you mean window?"),
    (b"window = many\n", "line 1: -W/--window 'many'"),
    (b"window 8\n", "NAME = VALUE"),
    (b"verify = maybe\n", "on or off"),
    ("window = 8\n".encode("utf-16"), "UTF-8"),
    (b"#" * 2**20 + b"\n", "over 1 MiB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_config_file(tmp_path, text, words):
    (tmp_path / "config").write_bytes(text)
    run(f"fi_rma_bw --config {tmp_path}/config").failed(1, words)


def test_a_misspelt_environment_variable():
    run("fi_rma_bw", {"FABMARK_WINDWO": "8"}).failed(1, "FABMARK_WINDWO", "did you mean window?")


def test_a_sweep_changes_what_one_endpoint_posts(tmp_path):
    process = Process("fi_rma_bw --local --format json -p tcp -S 64 -I 10 -w 0 --direction uni "
                      "--sweep op=write,read --sweep window=1,4 -j 0",
                      strict(log=tmp_path / "log", demand="all"))
    outcome = process.finish()
    assert settings(outcome, "op", "window", "slots") == [
        ("write", 1, 1), ("write", 4, 4), ("read", 1, 1), ("read", 4, 4)]
    (client,) = [log for log in json_lines((tmp_path / "log").read_text())
                 if log["pid"] == process.pid]
    # Each measurement ends with a checked window.
    assert client["fi_write"] == client["fi_read"] == 10 + 1 + 10 + 4
    assert client["max_outstanding"] <= 4


@pytest.mark.parametrize("command, count", [
    ("fi_rma_bw -S l:8,70k --sweep op=write,writedata,read,writedata --sweep window=100,1", 16),
    ("fi_rma_bw -S 8 -t counter --sweep op=writedata,write,read --sweep slots=1,200", 6),
    ("fi_msg_bw -S 8 --sweep op=msg,tagged,msg --sweep inject=0,8", 6),
    ("fi_rdm_bw_mt -n 2 -S 8 --sweep op=tagged,msg --sweep window=2,9", 4),
    ("fi_rdm_tagged_bw -S 8 --sweep use-fi-more=on,off --sweep cq-batch=1,256 "
     "--sweep poll-rest=0,500", 8),
    ("fi_rma_pingpong -S 8 --sweep op=write,read,writedata,read,write", 5),
    ("fi_atomic_perf --sweep op=base,compare --sweep window=1,8,1", 6),
    ("fi_rma_scatter -S 100 --blocks 9 --merge --sweep window=1,8 --sweep op=read,write", 4),
    ("fi_mr_perf -S 4k --sweep op=fresh,cached", 2),
])
def test_every_kind_of_pass_can_be_swept(command, count):
    assert len(local(f"{command} -p tcp {QUICK} -v", strict(demand="all")).ok().results) == count


def test_swept_rows_say_what_they_are():
    command = f"fi_atomic_perf --local {QUICK} --sweep window=1,8"
    table = run(command).ok().out.splitlines()
    assert "window=1" in table[1] and "window=8" in table[2] and "nan" not in table[2]
    rows = list(csv.DictReader(run(f"{command} --format csv").ok().out.splitlines()))
    assert [(row["window"], bool(row["p99_usec"])) for row in rows] == [("1", True), ("8", False)]
    assert "window=8" in rows[1]["settings"].split()


@pytest.mark.parametrize("options, status, words", [
    ("--sweep provider=tcp,shm", 1, "provider is fixed at start"),
    ("--sweep windw=1,2", 1, "did you mean window?"),
    ("--sweep window=1,0", 1, "must be at least 1"),
    ("--sweep window=1,8 --use-fi-more", 1, "at window=1: --use-fi-more needs a window"),
    ("--sweep inject=0,1m", 61, "at inject=1m: -j 1048576: the provider injects at most"),
    (f"--sweep window={'1,' * 99}1 --sweep slots={'1,' * 99}1", 1, "4096 combinations"),
], ids=lambda value: str(value)[:30])
def test_a_sweep_is_refused_before_any_result(options, status, words):
    assert not local(f"fi_rma_bw -S 8 {QUICK} {options}").failed(status, words).results


def test_commands_steer_both_sides():
    port = new_port()
    server = Console(f"fi_rma_bw -B {port}")
    client = Process(f"fi_rma_bw -p tcp -S 8 -W 3 {QUICK} -P {port} 127.0.0.1 --format json")
    assert server.do("GET Window")[0]["value"] == 3
    assert {"window", "provider"} <= {record["name"] for record in server.do("list")}
    measured = server.do("set window = 9", "set op writedata", "set size l:1, 2k", "run")
    for line, words in [("set provider shm", "fixed at start"), ("set window 0", "at least 1"),
                        ("set window 5000", "start with -W 5000"), ("set size 1024g", "memory"),
                        ("set inject 1m", "at most"), ("set windw 2", "did you mean"),
                        ("set rules /nowhere", "No such file"), ("walk", "the commands are")]:
        assert words in server.ask(line)[0]
    measured += server.do("unset window", "run")
    server.process.finish().ok()
    assert settings(client.finish(), "op", "window") == [("writedata", 9)] * 2 + [
        ("writedata", 3)] * 2 == [(result["op"], result["window"]) for result in measured]


def test_waiting_for_a_command_is_no_stall_but_a_dead_peer_ends_it():
    port = new_port()
    server = Process(f"fi_rma_bw -B {port} --timeout 1")
    client = Console(f"fi_rma_bw -S 8 {QUICK} -P {port} 127.0.0.1")
    client.do("get window")
    with pytest.raises(subprocess.TimeoutExpired):
        server.popen.wait(1.5)
    assert client.do("run")
    server.popen.kill()
    assert client.process.popen.wait(60) == 104


def test_rules_stand_between_defaults_and_explicit_values(tmp_path):
    path = tmp_path / "rules"
    path.write_bytes(b"# tuned\r\nTCP * 0 - 1k Window = 16, cq_batch=4 slots=5\r\n\r\n"
                     b"shm|tcp* write|read 1k- window=2 inject=64 # later\r\n"
                     b"udp * * window=3\r\ntcp msg * window=4\r\n")
    command = f"fi_rma_bw -p tcp -S l:8,1k,2k {QUICK} --rules {path}"
    names = "window", "cq-batch", "slots", "inject"
    assert settings(local(command), *names) == [(16, 4, 5, None), (2, 4, 5, 64), (2, 64, 2, 64)]
    assert settings(local(f"{command} -W 7 -U"), *names) == [
        (7, 4, 5, None), (7, 4, 5, None), (7, 64, 7, None)]
    assert settings(local(f"{command} -S 8 --sweep use_rules=off,on"), "window") == [(64,), (16,)]


def test_rules_change_at_run_time(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_text("* * * window=2\n")
    second.write_text("* * * window=4\n")
    console = Console(f"fi_rdm_bw --local -S 8 {QUICK} --rules {first}")
    windows = [console.do("run")[0]["window"]]
    first.write_text("* * * window=3\n")
    for line in "get rules", f"set rules {second}", "set use_rules off", "unset use_rules":
        windows.append(console.do(line, "run")[0]["window"])
    assert windows == [2, 3, 4, 64, 4]
    second.write_text("* * * window=4\n* * 2k-1k window=4\n")
    console.process.popen.stdin.write(b"run\n")
    console.process.finish().failed(1, f"{second}, line 2", "ends before it starts")


def test_either_side_may_have_the_rules_but_they_must_agree(tmp_path):
    for number in 2, 3:
        (tmp_path / str(number)).write_text(f"* * * window={number}\n")
    server, client = f"fi_rdm_bw --rules {tmp_path}/2", f"fi_rdm_bw -S 8 {QUICK}"
    for side in pair(server, client):
        assert side.result["window"] == 2
    assert str(tmp_path) not in json.dumps(side.records)
    for side in pair(server, f"{client} --rules {tmp_path}/3"):
        side.failed(1, "the rules set window to '2' on the server and '3' on the client")


def test_a_shared_file_gives_way(tmp_path):
    (tmp_path / "config").write_text("exclude-iface = docker*\nrank = tcp=200\nsamples = 3\n"
                                     "op = write\nformat = csv\n")
    environment = {"FABMARK_CONFIG": str(tmp_path / "config")}
    outcome = local("fi_rdm_bw -p shm -S 8 --duration 5ms", environment)
    assert outcome.result["op"] == "msg" and outcome.err.count("left out") == 4
    assert "PASS" in run("fi_cq_data --local -p shm --case senddata", environment).ok().out
    (tmp_path / "config").write_text("samples = 3\nduration = 1\n")
    run("fi_rdm_bw", environment).failed(1, "give one")


def test_the_later_source_wins_across_the_wire():
    for side in pair("fi_rdm_bw --rank shm=101", f"fi_rdm_bw -S 8 -W 16 {QUICK} --rank SHM=101",
                     {"FABMARK_WINDOW": "8", "FABMARK_SLOTS": "3"}):
        assert (side.result["window"], side.result["slots"]) == (16, 3)


def test_a_window_that_checking_cuts_is_recorded_as_it_was():
    outcome = local(f"fi_rdm_bw -S 8 {QUICK} -v --slots 2 --sweep window=1,8")
    assert settings(outcome, "window") == [(1,), (2,)]
    assert ["window-cut" in result["flags"] for result in outcome.results] == [False, True]


def test_a_rule_that_cannot_be_measured_is_named_before_any_result(tmp_path):
    (tmp_path / "rules").write_text("tcp * -1k slots=2,window=3\n* * 4k- inject=64k\n")
    command = f"--rank tcp=200 {QUICK} --rules {tmp_path}/rules"
    assert not local(f"fi_rdm_bw -S l:8,4k {command}").failed(61, "line 2, at size 4096").results
    assert settings(local(f"fi_atomic_perf {command}"), "slots", "window") == [(2, 3)]


@needs_toolkit
def test_a_rule_that_one_side_rules_out_is_dropped_on_both(tmp_path):
    (tmp_path / "rules").write_text("* * * inject=8 window=2\n")
    for side in pair(f"fi_rdm_bw --rules {tmp_path}/rules",
                     f"fi_rdm_bw -p tcp -S 8 {QUICK} -D cuda", gpudirect(), gpudirect()):
        assert settings(side, "inject", "window") == [(None, 2)]
