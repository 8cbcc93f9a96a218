"""fabmark conform through a real sshd on each of two hosts."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile

import pytest

import support
from runner_support import HANGS, PASSES, case, end, is_running, only, rows
from support import wait_for

HOSTS = "10.9.0.2 root@10.9.0.1"
# sshd needs an empty /run/sshd, which only its service creates.
SSHD = 'mount -t tmpfs tmpfs /run && mkdir -m 755 /run/sshd && exec "$@"'


def can_change_users():
    """sshd gives up root for a part of its work, which a namespace of one user does not allow."""
    with open("/proc/self/uid_map") as ranges:
        return os.getuid() == 0 and int(ranges.read().split()[2]) > 1


pytestmark = pytest.mark.skipif(not shutil.which("sshd") or not can_change_users(),
                                reason="needs sshd, and the real root")


class Cluster:
    """The runner is on host 1."""

    def __init__(self, stage, hosts, sockets):
        self.stage, self.hosts, self.sockets, folder = stage, hosts, sockets, stage.path
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"],
                       check=True)
        (folder / "known").write_text(f"10.9.0.* {(folder / 'key.pub').read_text()}")
        self.ssh = (f"ssh -F none -i {folder}/key -oIdentitiesOnly=yes -oIdentityAgent=none "
                    f"-oUserKnownHostsFile={folder}/known -oGlobalKnownHostsFile=none "
                    "-oKexAlgorithms=curve25519-sha256")
        self.logs = [self.serve(host, folder / f"log{n}") for n, host in enumerate(hosts, 1)]

    def serve(self, host, log):
        folder = self.stage.path
        settings = [f"HostKey={folder}/key", f"AuthorizedKeysFile={folder}/key.pub", "UsePAM=no",
                    "StrictModes=no", "PidFile=none", "PermitUserRC=no", f"SetEnv=HOME={folder}"]
        sshd = subprocess.Popen(
            [*host.prefix, "unshare", "--mount", "sh", "-c", SSHD, "sh", shutil.which("sshd"), "-D",
             "-f", "/dev/null", "-E", log, *(f"-o{setting}" for setting in settings)],
            start_new_session=True)
        support.started.append(sshd)
        wait_for(lambda: sshd.poll() or log.exists() and "listening on 0.0.0.0" in log.read_text())
        assert sshd.poll() is None, log.read_text()
        return log

    def start(self, arguments):
        libraries = shlex.quote(f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}")
        return self.stage.start(f"--ssh {shlex.quote(self.ssh)} -E {libraries} {arguments}",
                                prefix=self.hosts[0].prefix, env={"TMPDIR": self.sockets})

    def has_logins(self):
        return any(subprocess.check_output([*host.prefix, "ss", "-Ht", "state", "established"])
                   for host in self.hosts)

    def conform(self, arguments):
        return self.start(arguments).finish()


@pytest.fixture
def cluster(stage, two_hosts):
    # A killed runner leaves its folder of sockets, whose path has to be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        cluster = Cluster(stage, two_hosts, sockets)
        yield cluster
        wait_for(lambda: not cluster.has_logins())


def test_pairs_share_one_login_and_keep_their_verdicts(cluster, stage):
    (stage.path / ".bashrc").write_text("echo welcome")
    stage.use_real("fi_msg_pingpong")
    stage.write("fi_msg", "kill -SEGV $$")
    stage.write("fi_dgram", end(129, "the key was rejected"))
    stage.write("fi_rdm", 'echo "got $NOTE on $(hostname -I)" >&2\n' + case("a", "fail") + end(1))
    tests = {"fi_dgram": "Fail", "fi_msg": "Crash", "fi_rdm": "Fail",
             "fi_msg_pingpong -I 5 -v": "Pass"}
    note = shlex.quote("NOTE=it's $(text)")
    outcome = cluster.conform(f"{only(*tests)} -E {note} tcp {HOSTS}")
    assert (rows(outcome), outcome.status) == (tests, 3)
    assert "welcome" not in outcome.out
    assert re.search(r"server output.*\n.*\n#\s+got it's \$\(text\) on 10.9.0.2", outcome.out)
    assert re.search(r"client output.*\n.*\n#\s+got it's \$\(text\) on 10.9.0.1", outcome.out)
    assert [log.read_text().count("Accepted publickey") for log in cluster.logs] == [1, 1]

    # Without a client's name, this host is the client.
    outcome = cluster.conform(f"{only('fi_msg_pingpong -I 5')} tcp 10.9.0.2").ok()
    assert rows(outcome) == {"fi_msg_pingpong -I 5": "Pass"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_remote_sides_end_with_the_runner(cluster, stage, number):
    stage.write("fi_rdm", HANGS)
    runner = cluster.start(f"{only('fi_rdm')} tcp {HOSTS}")
    pids = stage.pids("fi_rdm", 4)
    os.kill(runner.pid, number)
    assert runner.finish().status == -number
    if number == signal.SIGKILL:
        wait_for(lambda: not any(map(is_running, pids)))
    assert not any(map(is_running, pids))


def test_launch_errors(cluster, stage):
    stage.write("fi_dom_test", f"hostname -I | grep -q 10.9.0.2 || {{ {end(61, 'no NIC')} }}\n"
                + PASSES)
    cluster.conform(f"tcp {HOSTS}").failed(102, "not available on root@10.9.0.1: no NIC")
    (stage.bin / "fi_rdm").unlink()
    cluster.conform(f"tcp {HOSTS}").failed(103, "launch error", "on 10.9.0.2: fi_rdm")
    (stage.path / "known").write_text("")
    cluster.conform(f"tcp {HOSTS}").failed(103, "cannot reach 10.9.0.2", "Host key verification")
