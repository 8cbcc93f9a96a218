"""fabmark conform: choosing tests, starting and ending programs, and judging them."""

import os
import pty
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from runner_support import HANGS, PASSES, case, end, is_running, listed, only, rows
from support import run, wait_for


def test_version_is_the_programs():
    assert run("fabmark --version").out.split()[-1] == run("fi_rma_bw --version").out.split()[-1]


def test_alias_takes_the_same_arguments():
    assert run("runfabtests.sh -R -t unit --list").ok().out.splitlines() == listed("unit")


def test_sets():
    assert listed("quick") == listed("unit") + listed("functional") + listed("short")
    assert listed("quick,unit") == listed("quick")
    assert "fi_multi_ep -e rdm -v -A -Q --threading completion" in listed("verify")
    assert all("-v" in name.split() for name in listed("verify"))


def test_table_keeps_its_order(stage):
    outcome = stage.conform("-t all -N -g 127.0.0.2 -e dgram --jobs 8 'tcp;ofi_rxm'").ok()
    lines = outcome.out.splitlines()
    assert lines[0] == "# Test".ljust(74) + "Result"
    assert 'fi_dgram -p "tcp;ofi_rxm":'.ljust(72) + "Excluded" in lines
    expected = [name.replace("GOOD_ADDR", "127.0.0.2").replace("SERVER_ADDR", "127.0.0.1")
                for name in listed("all") if not re.search("dgram|g00n13s", name)]
    assert list(rows(outcome).items()) == [(name, "Pass") for name in expected]
    assert "# Total Pass".ljust(52) + f"{len(expected):10}" in lines
    assert yaml.safe_load(outcome.out)['fi_rdm -U -p "tcp;ofi_rxm"'] == "Pass"


def test_default_providers_and_the_cap_on_failures(stage):
    stage.write("passes", case("broken", "fail") + end(1))
    outcome = stage.conform("-t functional")
    assert outcome.status == 100
    assert [call.split()[1] for call in stage.calls("fi_msg")] == ["tcp", "udp"]


@pytest.mark.parametrize("arguments, words", [
    ("-t qick", "quick"),
    ("-u file", "fi_ubertest"), ("-k", "fi_ubertest"), ("-P", "-P is refused"), ("-x", "-x"),
    ("-T soon", "-T 'soon'"), ("--jobs 0", "--jobs '0'"), ("-E 'a;b=1'", "NAME=VALUE"),
    ("-C \"'\"", "quotation"), ("-f absent", "absent"), ("-e 'rma('", "'rma('"),
    ("--json no/such/file", "directory"), ("--tap - --json -", "its own"),
    ("-t unit --pin-core 0", "--pin-core"), ("-L -b -C -b --jobs 2", "one pair"),
    ("tcp a b c", "'c'"), ("tcp -- -oProxyCommand=x", "host"), ("tcp localhost b", "-s"),
])
def test_refusals(stage, arguments, words):
    assert not stage.conform(arguments).failed(101, words).out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_exclude_file_as_an_editor_saves_it(stage, encoding):
    text = ("getinfo\r\n\r\n# eq_test\r\n  av_test.*-e[[:space:]]+rdm \t\r\n"
            "cq_test, mr_[a-z]{4,5} # slow\r\ng00n13s$")
    (stage.path / "list").write_text(text, encoding)
    kept = stage.conform("-t unit -f list -e '-n 2,' --list").ok().out.splitlines()
    assert kept == [name for name in listed("unit")
                    if re.search("-e dgram$|eq_|cntr|setopt|hmem", name)]


def test_bad_pattern_is_named_with_its_line(stage):
    (stage.path / "list").write_text("# comment\nfine\n*rma\n")
    stage.conform("-f list").failed(101, "list:3", "'*rma'")


@pytest.mark.parametrize("script, status, words", [
    (end(1, "-p/--provider 'tpc': no such provider"), 101, "'tpc': no such provider"),
    (case("open", "skip", reason="no NIC") + end(61), 102, "not available on this host: no NIC"),
    ("echo cannot open libfabric.so.1 >&2; exit 127", 103, "launch error"),
])
def test_what_would_spoil_every_test_stops_the_run_and_keeps_files(stage, script, status, words):
    stage.write("fi_dom_test", script)
    (stage.path / "old").write_text("kept")
    assert not stage.conform("--json old tpc").failed(status, words).out
    assert (stage.path / "old").read_text() == "kept"


def test_missing_program_is_a_launch_error(stage):
    (stage.bin / "fi_flood").unlink()
    stage.conform("tcp").failed(103, "launch error", "fi_flood")


@pytest.mark.parametrize("script, verdict, words", [
    (case("a") + case("b", "skip") + end(), "Pass", "1 passed, 1 skipped"),
    (case("a", "skip") + end(61), "Notrun", "0 passed, 1 skipped"),
    (case("a", "fail") + case("b", "timeout") + end(1), "Timeout", "1 failed, 1 timed out"),
    (case("a", "crash") + case("b") + end(1), "Crash", "--case a"),
    (case("a", "crash", known="a bug") + end(), "Known", "Known: a bug"),
    (case("a", known="a bug") + end(), "Pass", "Now passes, though listed as known: a bug"),
    (case("a") + "kill -SEGV $$", "Crash", "Segmentation fault) after case a"),
    (case("a"), "Fail", "no end record"),
    (case("a") + end(5), "Fail", "status 5"),
    (case("a", "fine") + end(), "Fail", "unknown result"),
    (end(), "Fail", "no case"),
    (end(1, "-Z: no such option"), "Fail", "-Z: no such option"),
    ("echo '[1]'; echo '{\"type\": '; exit 61", "Fail", "no end record"),
    ("printf 'a log line without an end'\n" + PASSES, "Pass", "1 passed"),
])
def test_verdicts(stage, script, verdict, words):
    outcome = stage.one(script)
    assert rows(outcome) == {"fi_rdm": verdict}
    assert outcome.status == (verdict in ("Fail", "Timeout", "Crash"))
    assert words in outcome.out


@pytest.mark.parametrize("script, verdict", [(end(61), "Pass"), (PASSES, "Fail")])
def test_negative_test_must_end_with_61(stage, script, verdict):
    stage.write("fi_rdm", script)
    assert rows(stage.conform(f"{only('fi_rdm g00n13s')} -S tcp")) == {"fi_rdm g00n13s": verdict}


@pytest.mark.parametrize("script, verdict", [
    (case("a", "skip") + end(61), "Fail"), (case("a", "fail", known="a bug") + end(1), "Fail"),
    (case("a") + case("b", "skip") + end(), "Pass")])
def test_strict(stage, script, verdict):
    assert rows(stage.one(script, "-S")) == {"fi_rdm": verdict}
    assert "--strict" in stage.calls("fi_rdm")[0]


def test_failure_is_explained_and_its_command_reproduces_it(stage):
    script = ('echo "got $NOTE" >&2\n' + case("it's odd", "fail", reason="expected 1, found 2",
                                              page="fi_msg(3)", rule="one is one") + end(1))
    outcome = stage.one(script, "-U --timeout 7 -E 'NOTE=a \"b\" $(c)' -E FI_KEY=hidden")
    for words in ("expected 1, found 2", "fi_msg(3): one is one", 'got a "b" $(c)'):
        assert words in outcome.out
    assert "hidden" not in outcome.out
    command = re.search("reproduce with:\n#(.*)", outcome.out)[1]
    assert subprocess.run(command, shell=True, capture_output=True).stderr == b'got a "b" $(c)\n'
    assert stage.calls("fi_rdm")[-1] == "-p tcp -U --timeout 7 --case it's odd --local"


def test_verbose_output_is_yaml(stage):
    script = "printf '  \\033[1m\\377: x\\nless\\n' >&2\n" + case("a", "skip", reason='no: "X"')
    outcome = stage.one(script + end(61), "-vv -L '-d a:' -C ''")
    (entry,) = [each for each in yaml.safe_load(outcome.out) if each["result"] != "Excluded"]
    assert (entry["name"], entry["skipped"]) == ('fi_rdm -p "tcp"', {"a": 'no: "X"'})
    assert "-d a:" in entry["server_cmd"] and "less" in entry["client_stdout"]


@pytest.mark.parametrize("arguments, server, client", [
    ("-L '-d x' -C '-D cuda'", r"-d x -s 127.0.0.1 -B (\d+)", "-D cuda 127.0.0.1 -P {}"),
    ("-s 127.0.0.2 -c 127.0.0.3", r"-s 127.0.0.2 -B (\d+)", "-s 127.0.0.3 127.0.0.2 -P {}"),
    ("-b", r"-E=(\d+)", "127.0.0.1 -E={}"),
    ("-L -b=4000 -C -b=4000", "-b=(4000) -s 127.0.0.1", "-b={} 127.0.0.1"),
])
def test_commands_of_a_pair(stage, arguments, server, client):
    stage.one(PASSES, arguments).ok()
    calls = [call.removeprefix("-p tcp --format json ") for call in stage.calls("fi_rdm")]
    (port,) = [match[1] for call in calls if (match := re.fullmatch(server, call))]
    assert client.format(port) in calls


@pytest.mark.parametrize("arguments", ["shm", "-b tcp", "-C '-w 2' tcp"])
def test_real_benchmarks(stage, arguments):
    stage.use_real("fi_rdm_tagged_bw")
    stage.use_real("fi_dgram_pingpong")
    tests = {"fi_rdm_tagged_bw -I 5 -v": "Pass", "fi_dgram_pingpong -I 5": "Notrun"}
    assert rows(stage.conform(f"{only(*tests)} {arguments}").ok()) == tests


def test_gdb_shows_where_a_child_crashed(stage):
    # gdb cannot start a script, so the shell stands in and reads one from its first argument.
    (stage.bin / "fi_rdm").unlink()
    (stage.bin / "fi_rdm").symlink_to("/bin/sh")
    (stage.path / "g00n13s").write_text("sh -c 'kill -SEGV $$'\n" + end(5))
    outcome = stage.conform(f"{only('fi_rdm g00n13s')} -G tcp")
    assert outcome.status == 1 and re.search(r"#0 .*kill", outcome.out)
    # Apart, since gdb can lose track of a process that exits just as its child has died.
    (stage.path / "g00n13s").write_text("exit 5\n")
    assert "status 5):" in stage.conform(f"{only('fi_rdm g00n13s')} -G tcp").out


def test_taken_port_is_passed_over(stage):
    with socket.create_server(("127.0.0.1", 15000)):
        stage.one(PASSES, "-b --ports 15000-15001").ok()
        stage.one(PASSES, "-b --ports 15000-15000").failed(103, "no free port")
    assert all(call.endswith("=15001") for call in stage.calls("fi_rdm"))


def test_server_is_ended_when_its_client_gives_up(stage):
    outcome = stage.one(f'case "$*" in *-B*) {HANGS};; esac\n' + end(61, "no way"), "-C ''")
    assert rows(outcome) == {"fi_rdm": "Fail"} and "client: no way" in outcome.out
    assert not any(map(is_running, stage.pids("fi_rdm", 2)))


def test_timeout_kills_what_ignores_sigterm_and_removes_only_its_files(stage):
    older, foreign = Path("/dev/shm/older"), Path("/dev/shm/foreign")
    older.write_bytes(Path("/bin/sleep").read_bytes())
    older.chmod(0o755)
    # Running a program from /dev/shm maps it, as a provider maps its regions.
    script = (f"trap '' TERM; cp {older} '/dev/shm/its own'; : >{foreign}; {older} 1000 &\n"
              f"'/dev/shm/its own' 1000 &\n{HANGS}")
    outcome = stage.one(script, "-T 1")
    assert rows(outcome) == {"fi_rdm": "Timeout"} and outcome.status == 1
    assert not any(map(is_running, stage.pids("fi_rdm", 2)))
    older.unlink()
    foreign.unlink()


def test_crash_leaves_no_process_and_no_region(stage):
    script = 'sleep 1000 & echo $! >"$0.pids"; : >/dev/shm/$$:0:0; kill -SEGV $$'
    assert rows(stage.one(script)) == {"fi_rdm": "Crash"}
    assert not any(map(is_running, stage.pids("fi_rdm", 1)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_interruption_ends_its_own_children_and_no_others(stage, number):
    stage.write("fi_rdm", ": >/dev/shm/tidy; trap 'rm -f /dev/shm/tidy; exit' TERM\n" + HANGS)
    stage.write("fi_msg", HANGS)
    stage.start(f"{only('fi_msg')} tcp")
    runner = stage.start(f"{only('fi_rdm', 'fi_rdm -U')} --jobs 2 --json new tcp")
    own, others = stage.pids("fi_rdm", 4), stage.pids("fi_msg", 2)
    # Each program's watcher starts just after it, and SIGKILL leaves only them to end it.
    wait_for(lambda: sum(len(path.read_text().split()) for path in
                         Path(f"/proc/{runner.pid}/task").glob("*/children")) == 4)
    os.kill(runner.pid, number)
    assert runner.finish().status == -number
    if number == signal.SIGKILL:
        wait_for(lambda: not any(map(is_running, own)))
    assert not any(map(is_running, own)) and all(map(is_running, others))
    assert not (stage.path / "new").exists()


def test_progress_shows_on_a_terminal_only(stage):
    assert not stage.one(PASSES).ok().err
    screen, terminal = pty.openpty()
    stage.conform("-t regression tcp", env={"TERM": "xterm"}, stderr=terminal).ok()
    os.close(terminal)
    assert b"0 of 1 done, 0 failed: sighandler_test" in os.read(screen, 4096)
    os.close(screen)


def test_failed_write_fails_the_run(stage):
    with open("/dev/full", "w") as full:
        stage.one(PASSES, stdout=full).failed(104, "No space left")
    stage.one(PASSES, "--junit /dev/full --tap saved").failed(104, "/dev/full")
    assert (stage.path / "saved").exists()
