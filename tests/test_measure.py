"""fabmark measure: real programs for the whole path, and stand-ins for failures and resuming."""

import json
import os
import re
import shlex
import signal

import pytest

from runner_support import HANGS, end, is_running, say
from support import ROOT, Process, json_lines, strict
from test_cuda import cuda, needs_toolkit
from test_runner_ssh import cluster, pytestmark as needs_sshd  # noqa: F401

RESULT = say(type="run", format=1, program="stand-in") + say(type="result", size=8, mb_per_s=1)
WORKS = RESULT + end()
TWO_POINTS = """repeats = 3
[[point]]
program = "fi_rdm_bw"
[[point]]
program = "fi_rma_bw"
"""
QUICK = "--repeats 1 --options '-S 64 --duration 0.01 -w 1'"


def start(folder, arguments, plan=None, **more):
    if plan is not None:
        (folder / "plan.toml").write_bytes(plan.encode())
        arguments += " --plan plan.toml"
    return Process(f"fabmark measure --output out {arguments}", cwd=folder, **more)


def start_staged(stage, arguments="", plan=TWO_POINTS):
    return start(stage.path, f"--no-report -p {shlex.quote(str(stage.bin))} {arguments}", plan)


def saved(folder):
    return json_lines((folder / "out/results.jsonl").read_text())


def steps(folder):
    return [(record["plan"]["variant"], record["plan"]["point"], record["plan"]["repeat"])
            for record in saved(folder) if "plan" in record]


@pytest.fixture
def stage(stage):
    stage.write("fi_rdm_bw", WORKS)
    stage.write("fi_rma_bw", WORKS)
    return stage


def test_the_manuals_plan_from_measuring_to_comparing(tmp_path):
    manual = (ROOT / "man/fabmark-measure.7.md").read_text()
    plan = re.search("```toml\n(.*?)```", manual, re.DOTALL)[1]
    start(tmp_path, QUICK, plan).finish().ok()
    page = (tmp_path / "out/report.html").read_text()
    assert "TCP_NODELAY and huge pages" in page and "small pages" in page
    runs = {(each["plan"]["variant"], each["plan"]["point"]): each
            for each in saved(tmp_path) if each["type"] == "run"}
    assert len(runs) == 6
    assert runs["nagle", "writes"]["environment"] == {"FI_TCP_NODELAY": "0"}
    assert runs["small pages", "writes"]["environment"] == {}
    outcome = Process("fabmark compare out --variants default 'small pages'", cwd=tmp_path).finish()
    assert outcome.ok().out.count("huge-pages on -> off") == 2


def test_a_real_pair_with_the_automatic_provider(tmp_path):
    plan = '[[point]]\nprogram = "fi_rdm_bw"\nserver_options = ["-W", 4]'
    start(tmp_path, f"{QUICK} --no-report -E FI_X_TOKEN=hush", plan).finish().ok()
    run, result, _ = saved(tmp_path)
    assert (run["provider"], run["role"], result["window"]) == ("shm", "client", 4)
    assert list(run["plan"]["server_environment"]) == ["FI_X_TOKEN"]
    assert "-W 4" in run["plan"]["commands"]["server"]
    assert "hush" not in json.dumps(run)


@needs_sshd
def test_a_server_over_ssh(cluster, tmp_path):  # noqa: F811
    libraries = shlex.quote(f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}")
    start(tmp_path, f"tcp 10.9.0.2 {QUICK} --no-report --ssh '{cluster.ssh}' -E {libraries} "
          "-E FI_TCP_NODELAY=1", '[[point]]\nprogram = "fi_rma_bw"',
          prefix=cluster.hosts[0].prefix, env={"TMPDIR": cluster.sockets}).finish().ok()
    run, _, _ = saved(tmp_path)
    assert run["hosts"]["client"]["domain"] in ("net0", "net1")
    assert run["plan"]["server_environment"] == {"FI_TCP_NODELAY": "1"}
    assert run["plan"]["commands"]["server"].startswith("ssh ")


def test_a_misspelt_provider_stops_everything(tmp_path):
    start(tmp_path, "shn --no-report", TWO_POINTS).finish().failed(101, "'shn': no such provider")
    assert not saved(tmp_path)


@needs_toolkit
@pytest.mark.parametrize("is_direct", [True, False])
def test_gpu_pairings(tmp_path, is_direct):
    environment = {**cuda(), **(strict(offer="hmem") if is_direct else {})}
    settings = " ".join(f"-E {shlex.quote('='.join(each))}" for each in environment.items())
    listing = start(tmp_path, f"tcp --list {settings}").finish().ok().out
    assert re.findall("^message latency, (.*)", listing, re.MULTILINE) == [
        pairing + " (staged)" * (not is_direct)
        for pairing in ("host to GPU", "GPU to host", "GPU to GPU")]
    server, client = listing.partition("latency, host to GPU")[2].splitlines()[1:3]
    assert "-D cuda" in server and "-D cuda" not in client
    assert ("--stage" in server) != is_direct


def test_the_default_plan_excuses_what_a_provider_lacks(stage):
    stage.write("fi_rdm_pingpong", WORKS)
    for name in ("fi_rma_bw", "fi_rma_pingpong"):
        stage.write(name, end(61, "no RMA"))
    outcome = start_staged(stage, "--repeats 2", None).finish().ok()
    assert outcome.out.count("not supported") == 6
    assert [point for _, point, repeat in steps(stage.path) if repeat == 2] == [
        "message latency", "message bandwidth, one-way", "message bandwidth, two-way"]


def test_variants_are_interleaved_from_a_plan_as_people_save_it(stage):
    plan = "\ufeff" + TWO_POINTS + '\n[[Variant]]\nLabel = " a "\n[[Variant]]\nprovider = "b"\n'
    start_staged(stage, "--repeats 2", plan.replace("\n", "\r\n")).finish().ok()
    assert steps(stage.path) == [
        (variant, point, repeat) for repeat, order in ((1, "ab"), (2, "ba"))
        for point in ("fi_rdm_bw", "fi_rma_bw") for variant in order]


@pytest.mark.parametrize("script, reason", [
    (end(5, "wrong byte"), "wrong byte"), (RESULT + "kill -KILL $$", "killed by signal 9"),
    (end(), "no result"), ("echo lost >&2; exit 3", "lost")])
def test_a_failed_point_is_reported_and_tried_again_next_time(stage, script, reason):
    stage.write("fi_rdm_bw", script)
    outcome = start_staged(stage).finish().failed(1)
    assert re.search(f"FAILED: fi_rdm_bw: .*{reason}", outcome.out)
    assert (len(stage.calls("fi_rdm_bw")), len(stage.calls("fi_rma_bw"))) == (2, 3)
    stage.write("fi_rdm_bw", WORKS)
    start_staged(stage).finish().ok()
    assert len(stage.calls("fi_rma_bw")) == 3
    assert [each["status"] for each in saved(stage.path) if each["type"] == "end"] == [0] * 6


def test_a_hung_point_is_ended(stage):
    stage.write("fi_rdm_bw", HANGS)
    outcome = start_staged(stage, "-T 0.2 --repeats 1", '[[point]]\nprogram="fi_rdm_bw"').finish()
    assert "not finished after 0.2 s" in outcome.failed(1).out


def test_resuming_loses_and_repeats_nothing(stage):
    stage.write("fi_rma_bw", f'if [ "$(wc -l <"$0.calls")" = 2 ]; then {HANGS} fi\n{WORKS}')
    first = start_staged(stage)
    pids = stage.pids("fi_rma_bw", 2)
    start_staged(stage).finish().failed(101, "another fabmark measure")
    first.popen.send_signal(signal.SIGINT)
    first.finish().failed(-signal.SIGINT, "3 of 6 processes are saved")
    assert not any(map(is_running, pids))
    before = saved(stage.path)
    with open(stage.path / "out/results.jsonl", "a") as file:
        file.write('{"type":"run","form')
    start_staged(stage).finish().ok()
    assert saved(stage.path)[:len(before)] == before
    assert steps(stage.path) == [("", point, repeat) for repeat in (1, 2, 3)
                                 for point in ("fi_rdm_bw", "fi_rma_bw")]


def test_other_results_are_neither_mixed_in_nor_overwritten(stage):
    start_staged(stage, "--repeats 1").finish().ok()
    before = saved(stage.path)
    start_staged(stage, "--options '-W 2'").finish().failed(101, "another plan")
    stage.write("fi_rma_bw", f"# rebuilt\n{WORKS}")
    start_staged(stage).finish().failed(101, "'fi_rma_bw' from another plan, host or build")
    assert saved(stage.path) == before
    for text in ("notes\n", '{"type":"run","format":1}\n'):
        (stage.path / "out/results.jsonl").write_text(text)
        start_staged(stage).finish().failed(101, "not written by fabmark measure")
        assert (stage.path / "out/results.jsonl").read_text() == text


def test_missing_report_modules_are_found_before_measuring(tmp_path):
    (tmp_path / "matplotlib.py").write_text("raise ImportError('not here')")
    start(tmp_path, "", env={"PYTHONPATH": str(tmp_path)}).finish().failed(104, "matplotlib")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("plan, words", [
    ("repeats = ", "plan.toml: Invalid value"), ("repeets = 2", "did you mean 'repeats'"),
    ("repeats = 0", "from 1 to 1000"), ("[point]", "headed [[point]]"),
    ("[[point]]", "point 1: program"), ("options = '--format csv'", "--format cannot be given"),
    ("[[variant]]\nlabel = 'a'\n" * 2, "more than one variant is called 'a'"),
    ("[[variant]]\nlabel = 'a'\nenvironment = { 'A;B' = 1 }", "variant 1: environment")])
def test_a_bad_plan_is_refused(tmp_path, plan, words):
    start(tmp_path, "", plan).finish().failed(101, words)
    assert not (tmp_path / "out").exists()
