import contextlib
import os
import signal
import socket
import subprocess

import pytest

pytest.register_assert_rewrite("support")

import runner_support  # noqa: E402
import support  # noqa: E402

# These are about Python and make, in which a sanitizer has nothing to find.
if support.sanitizer_runtime():
    collect_ignore_glob = ["test_runner*", "test_report.py", "test_tune.py", "test_measure.py",
                           "test_compare.py", "test_install.py"]


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w", "ib"))]:
        pytest.exit("the tests need a network of their own: run them with 'make test'", 2)


@pytest.fixture(autouse=True)
def nothing_left_behind():
    yield
    while support.started:
        process = support.started.pop()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for stream in filter(None, (process.stdout, process.stderr)):
            stream.close()
    leftovers = os.listdir("/dev/shm")
    for name in leftovers:
        os.unlink(f"/dev/shm/{name}")
    assert not leftovers


@pytest.fixture
def stage(tmp_path):
    return runner_support.Stage(tmp_path)


class Host:
    """A network namespace, kept alive by a process that reads its standard input."""

    def __init__(self):
        self.keeper = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.keeper.stdout.readline()
        self.prefix = ["nsenter", f"--net=/proc/{self.keeper.pid}/ns/net"]
        self.run("ip link set lo up")

    def run(self, command):
        subprocess.run([*self.prefix, *command.split()], check=True)


@pytest.fixture
def two_hosts():
    """Hosts 1 and 2, joined by two links: 10.9.LINK.HOST and fd09:LINK::HOST on devices netLINK."""
    hosts = Host(), Host()
    for link in (0, 1):
        hosts[0].run(f"ip link add net{link} type veth "
                     f"peer name net{link} netns {hosts[1].keeper.pid}")
        for number, host in enumerate(hosts, 1):
            host.run(f"ip address add 10.9.{link}.{number}/24 dev net{link}")
            host.run(f"ip address add fd09:{link}::{number}/64 dev net{link} nodad")
            host.run(f"ip link set net{link} up")
    for host in hosts:
        # libfabric passes over an interface that is not running yet.
        support.wait_for(lambda: subprocess.check_output(
            [*host.prefix, "ip", "link"], text=True).count("state UP") == 2)
    yield hosts
    for host in hosts:
        host.keeper.communicate()
