"""fabmark tune. The search runs on modelled programs, whose best settings are known."""

import io
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest

import test_runner_ssh
from runner_support import is_running
from support import BUILD, ROOT, Process, local, wait_for

sys.path.insert(0, str(ROOT / "scripts"))
from fabmark import errors, launcher, output  # noqa: E402
from fabmark.tune import command, files, knobs, options, rig, samples, search, session  # noqa: E402

cluster = test_runner_ssh.cluster
NODELAY = knobs.KNOBS[0]
SIZES = [64, 1024, 65536]
BRIEF = "-S 64 -I 2 -w 0 --budget 1"


class Modelled:
    """Tunes a program whose rate is model(size, settings, environment), with 1% of noise."""

    def __init__(self, monkeypatch, model, given=(), distance=lambda: None, seed=1,
                 slots=("slots",)):
        noise, self.asked = random.Random(seed), []
        this = self

        class Session:
            def __init__(self, _, __, environment):
                self.run, self.environment = {"provider": "tcp"}, environment

            def measure(self, settings, _):
                this.asked.append(settings)
                far = distance()
                rate = model(int(settings["size"]), settings, self.environment)
                one = {"iterations": 1000, "core_distance_ns": far,
                       "seconds": (far or 1) * 1e-3 / rate * noise.gauss(1, 0.01)}
                return [{**one, "passes": [one], "transfers_per_iteration": 1, "slots": 64,
                         "call": "fi_inject", "flags": []}]

            def close(self):
                pass

            abandon = close

        monkeypatch.setattr(rig, "Session", Session)
        names = [*search.CHOICES, "samples", "iterations", "duration", "warmup", *slots]
        variables = {name: {"settable": True, "source": "config" if name in given else "default"}
                     for name in names}
        survey = rig.Survey(time.monotonic(), "tcp", variables, [NODELAY], SIZES,
                            {"op": "write", "window": 64, "slots": 64, "settings": {"window": 64}})
        commands = session.Commands(launcher.Host().command("model"))
        self.log = io.StringIO()
        self.rig = rig.Rig(None, commands, survey, output.Console(self.log))
        self.outcome = command.tune(self.rig, SIZES, 86400)
        self.text = files.rules(self.rig, self.outcome, "a\ntest")
        self.rules = [" ".join(line.split()) for line in self.text.splitlines()
                      if line and not line.startswith("#")]


def wide_when_small(size, settings, _):
    best = 512 if size <= 1024 else 64
    window = int(settings.get("window", 64))
    return min(window / best, best / window) ** 0.3


def test_rules_cover_every_size_and_pin_the_slots(monkeypatch, tmp_path):
    def model(size, settings, environment):
        rests = size > 1024 and settings.get("poll-rest") == "1000"
        return wide_when_small(size, settings, environment) * (1.5 if rests else 1)

    tuned = Modelled(monkeypatch, model)
    assert tuned.rules == ["tcp write 0-1k window=512 slots=64", "tcp write 1025- poll-rest=1000"]
    assert all(each["slots"] == "64" for each in tuned.asked if each.get("window", "64") != "64")
    assert not tuned.outcome.environment

    path = tmp_path / "rules"
    path.write_text(tuned.text.replace("tcp ", "shm "))
    results = local(f"fi_rma_bw -p shm -S l:1,1024,1025 -I 1 -w 0 --rules {path}").ok().results
    assert [(each["window"], each["slots"], each["settings"]["poll-rest"]) for each in results] == [
        (512, 64, None), (512, 64, None), (64, 64, 1000)]


def test_a_gain_that_needs_two_changes_is_found(monkeypatch):
    tuned = Modelled(monkeypatch, lambda size, settings, _: 1 + (
        size <= 1024 and (settings.get("window"), settings.get("poll-rest")) == ("4096", "300000")))
    assert tuned.rules == ["tcp write 0-1k window=4096 slots=64 poll-rest=300000"]


def test_a_program_with_a_fixed_working_set_gets_no_slots(monkeypatch):
    assert Modelled(monkeypatch, wide_when_small, slots=()).rules == ["tcp write 0-1k window=512"]


def test_what_the_user_set_is_left_alone(monkeypatch):
    tuned = Modelled(monkeypatch, wide_when_small, given=("window", "duration"))
    assert not tuned.rules
    assert not any({"window", "slots", "samples"} & set(each) for each in tuned.asked)


@pytest.mark.parametrize("seed", range(5))
def test_moving_cores_are_not_taken_for_a_gain(monkeypatch, seed):
    flips = random.Random(seed)
    tuned = Modelled(monkeypatch, lambda *_: 1, distance=lambda: flips.choice([55, 195]), seed=seed)
    assert not tuned.rules and not tuned.outcome.environment


def test_a_gain_that_does_not_repeat_is_dropped(monkeypatch):
    lucky = [True]
    conclude = command.Confirmation.conclude
    monkeypatch.setattr(command.Confirmation, "conclude",
                        lambda *arguments: lucky.clear() or conclude(*arguments))
    tuned = Modelled(monkeypatch, lambda size, settings, environment: (
        wide_when_small(size, settings, environment) * (1 + len(environment)) if lucky else 1))
    assert "NODELAY=0: promising" in tuned.log.getvalue()
    assert not tuned.rules and not tuned.outcome.environment


@pytest.mark.parametrize("when_large, is_kept", [(1.0, True), (0.95, False), (0.6, False)])
def test_a_knob_may_not_slow_any_size(monkeypatch, when_large, is_kept):
    tuned = Modelled(monkeypatch, lambda size, settings, environment: (
        wide_when_small(size, settings, environment)
        * (1 if not environment else when_large if size == 65536 else 2)))
    assert tuned.rules == ["tcp write 0-1k window=512 slots=64"]
    assert tuned.outcome.environment == (NODELAY,) * is_kept
    assert bool(re.search("left out.*64k", tuned.log.getvalue())) != is_kept

    text = files.environment(tuned.outcome, {"FI_A": "it's $(x)", "FI_KEY": "secret"}, "a\nexit 1")
    assert ("stalls reads" in text) == is_kept and "secret" not in text
    shown = subprocess.check_output(["sh", "-ec", f'{text}echo "$FI_TCP_NODELAY,$FI_A"'], env={})
    assert shown.decode() == "0" * is_kept + ",it's $(x)\n"


def test_the_search_goes_on_after_failures(monkeypatch):
    def model(size, settings, environment):
        if environment or settings.get("window") == "512":
            raise session.Broken("stalled")
        if "use-fi-more" in settings:
            raise session.Refused("no")
        return wide_when_small(size, settings, environment)

    tuned = Modelled(monkeypatch, model)
    assert re.fullmatch("tcp write 0-.* window=(256|1024) slots=64", tuned.rules[0])
    assert "window=512 failed at size 64: stalled" in tuned.log.getvalue()
    assert "NODELAY=0: left out, as it failed" in tuned.log.getvalue()


def test_a_loss_at_one_distance_is_a_loss():
    def pairs(distance, gain, count):
        return [samples.Pair(samples.Sample(gain, distance, 0), samples.Sample(1, distance, 0))
                ] * count

    assert samples.holds(pairs(55, 1.5, 14) + pairs(195, 1.0, 2))
    assert not samples.holds(pairs(55, 1.5, 14) + pairs(195, 0.8, 2))
    assert not samples.holds(pairs(55, 1.5, 4))


@pytest.mark.parametrize("line, words", [
    ("--budget soon", "--budget 'soon'"), ("--server", "--server takes HOST"),
    ("--server=-oX", "not the name of a host"), ("--client there", "--address"),
    ("--local --server there", "--local"), ("-E 3000", "NAME=VALUE"),
    ("--sweep window=1,2", "--sweep is refused"), ("--rules=old", "--output names"),
    ("--client-options '-P 9000'", "--ports"), ("--output no/such/name", "no/such"),
])
def test_bad_usage_is_refused_before_anything_runs(line, words):
    with pytest.raises(errors.UsageError, match=re.escape(words)):
        command.main(["--bin", "/nonexistent", *shlex.split(line)])


def test_options_of_the_tuner_stand_anywhere():
    request = options.settle(options.Given("--budget=9 fi_msg_bw -p tcp --server a@b -W 4".split()))
    assert (request.program, request.arguments) == ("fi_msg_bw", ["-p", "tcp", "-W", "4"])
    assert (request.seconds, request.address) == (9, "b")
    assert options.settle(options.Given(["-p", "shm"])).program == "fi_rma_bw"


def test_a_knob_must_be_unset_on_both_sides():
    line = "libfabric:1:2::tcp:core:fi_param_get_():372<info> "
    unset, given = f"{line}variable nodelay=<not set>\n", f"{line}read bool var nodelay=1\n"
    assert knobs.available("tcp;ofi_rxm", [unset, unset]) == [NODELAY]
    assert not knobs.available("tcp", [unset, given]) and not knobs.available("shm", [unset])


def wrap(stage, name, before):
    """The real program, after some lines of shell."""
    stage.write(name, f'{before}\nexec {shlex.quote(str(BUILD / "bin" / name))} "$@"\n')


def start(stage, arguments, **more):
    return Process(f"fabmark tune --bin {shlex.quote(str(stage.bin))} --output out {arguments}",
                   cwd=stage.path, **more)


def test_a_real_run_survives_a_crashing_knob(stage):
    wrap(stage, "fi_rma_bw", '[ -z "$FI_TCP_NODELAY" ] || kill -SEGV $$')
    outcome = start(stage, f"-p tcp -o writedata -W 4 {BRIEF}",
                    env={"FI_TCP_STAGING_SBUF_SIZE": "8000"}).finish().ok()
    assert "NODELAY=0 " in outcome.err and "ended by signal 11" in outcome.err
    assert "Left as given: window, FI_TCP_STAGING_SBUF_SIZE" in outcome.err
    assert "STAGING_SBUF_SIZE=" not in outcome.err
    assert re.search(r"^64 +[\d.]+ +[\d.]+ +[1-9]\d*\.\d\dx", outcome.out, re.M)
    assert "window=" not in (stage.path / "out.rules").read_text()
    assert re.findall("^export.*", (stage.path / "out.env").read_text(), re.M) == [
        "export FI_TCP_STAGING_SBUF_SIZE=8000"]


def test_a_stalled_session_is_ended(stage):
    stage.write("hangs", """echo $$ >"$0.pids"; echo '{"type":"run"}'; exec sleep 1000""")
    with launcher.Launcher() as launch:
        commands = session.Commands(launcher.Host(directory=str(stage.bin)).command("hangs"))
        with pytest.raises(session.Broken, match="stalled"):
            session.Session(launch, commands, {}).measure({}, 0.05)
        assert not is_running(stage.pids("hangs", 1)[0])


def test_failure_and_interruption_leave_the_old_files(stage):
    olds = [stage.path / "out.rules", stage.path / "out.env"]
    for path in olds:
        path.write_text("old")
    wrap(stage, "fi_rma_bw", 'echo $$ >>"$0.pids"')
    start(stage, "-S banana").finish().failed(101, "banana")

    tuner = start(stage, "-p shm -S 64 --duration 1000")
    pid = stage.pids("fi_rma_bw", 2)[1]
    wait_for(lambda: os.listdir("/dev/shm"))
    os.kill(tuner.pid, signal.SIGINT)
    tuner.finish().failed(-signal.SIGINT, "interrupted by SIGINT")
    assert not is_running(pid)

    with pytest.raises(errors.OutputError):
        with output.saving(str(olds[0]), "new"), output.saving("/dev/full", "new"):
            pass
    assert [path.read_text() for path in olds] == ["old", "old"]
    assert len(list(stage.path.glob("out*"))) == 2


@test_runner_ssh.pytestmark
def test_latency_between_two_hosts(cluster, stage):
    wrap(stage, "fi_msg_pingpong", '[ -z "$FI_TCP_NODELAY" ] || '
         '{ hostname -I >>"$0.knob"; until [ $(wc -l <"$0.knob") = 2 ]; do sleep 0.01; done; '
         'exit 1; }')
    libraries = shlex.quote(f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}")
    outcome = start(stage, f"fi_msg_pingpong -p tcp {BRIEF} --server 10.9.0.2 -E {libraries} "
                    f"--client root@10.9.0.1 --ssh {shlex.quote(cluster.ssh)}",
                    prefix=cluster.hosts[0].prefix, env={"TMPDIR": cluster.sockets}).finish().ok()
    assert "Variables: inject, FI_TCP_NODELAY" in outcome.err and "default usec" in outcome.out
    lines = (stage.bin / "fi_msg_pingpong.knob").read_text().splitlines()
    assert sorted(line.split()[0] for line in lines) == ["10.9.0.1", "10.9.0.2"]
    assert [log.read_text().count("Accepted publickey") for log in cluster.logs] == [1, 1]
