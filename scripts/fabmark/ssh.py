"""Starting a program on another host."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence

from .errors import LaunchError
from .process import Process, spawn
from .resources import text_of

REACHED = "fabmark reached this host\n"
SSH_FAILED = 255
OPENSSH_OPTIONS = ["-T", "-oBatchMode=yes", "-oConnectTimeout=30", "-oServerAliveInterval=15"]

# The program runs in the foreground, since a shell makes background jobs ignore SIGINT.
# The watcher is forked twice so that the program does not find it among its children.
SESSION = '(setsid sh -c "$0" watch $$ /dev/shm/* <&3 &); exec "$@" 3<&-'
# The watcher first hands its input on to the program, through a pipe that soon has no name.
INTERACTIVE_SESSION = (
    'd=$(mktemp -d) && mkfifo "$d/in" || exit 126; '
    '(setsid sh -c "cat; $0" watch $$ /dev/shm/* <&3 >"$d/in" &); '
    'exec <"$d/in"; rm -r "$d"; exec "$@" 3<&-')


class RemoteProcess(Process):
    def __init__(self, host: str, ssh: Sequence[str], script: str) -> None:
        # The script goes through standard input, so the kind of login shell does not matter.
        child = spawn([*ssh, host, "sh"], subprocess.PIPE, subprocess.PIPE)
        super().__init__(child, child)
        self.host = host
        assert child.stdin
        with contextlib.suppress(BrokenPipeError):
            child.stdin.write(os.fsencode(f"{{ printf %s '{REACHED}'; {script}; }}\n"))

    def was_reached(self) -> bool:
        return REACHED.encode() in self.stdout.data

    def output_start(self) -> int | None:
        mark = self.stdout.data.find(REACHED.encode())
        return None if mark < 0 else mark + len(REACHED)

    def failure(self) -> LaunchError:
        what = "lost the connection to" if self.was_reached() else "cannot reach"
        why = " ".join(self.stderr.text().split()) or "ssh gave no reason"
        return LaunchError(f"{what} {self.host}: {why}")

    def result(self) -> tuple[int, str, str]:
        status, stdout, stderr = super().result()
        if not self.was_reached() or status == SSH_FAILED:
            raise self.failure()
        if 128 < status < 128 + signal.NSIG:
            status = 128 - status
        # What comes before the mark is the chatter of login scripts.
        return status, stdout.partition(REACHED)[2], stderr


class Connection:
    """The way to one host. With OpenSSH, all programs share one login."""

    def __init__(self, host: str, ssh: Sequence[str], socket: str) -> None:
        self.host, self.ssh = host, list(ssh)
        self.master: RemoteProcess | None = None
        if os.path.basename(ssh[0]) != "ssh":
            return
        # ssh takes the first value of an option, so the user's own win.
        self.ssh += OPENSSH_OPTIONS
        # A socket's path is short, and ssh expands some characters in it.
        if re.fullmatch(r"[\w/.-]{1,80}", socket, re.ASCII):
            self.ssh += [f"-oControlPath={socket}", "-oControlPersist=no"]
            self.master = RemoteProcess(host, [*self.ssh, "-oControlMaster=yes"], "read -r _; exit")
            self.ssh.append("-oControlMaster=no")

    def start(self, argv: Sequence[str], environment: Mapping[str, str],
              is_interactive: bool = False) -> Process:
        exports = "".join(f"export {name}={shlex.quote(value)}; "
                          for name, value in environment.items())
        script = INTERACTIVE_SESSION if is_interactive else SESSION
        session = shlex.join(["setsid", "sh", "-c", script, text_of("watch.sh"), *argv])
        # The outer shell stays to report a signal, which ssh would report as its own failure.
        return RemoteProcess(self.host, self.ssh, f"{exports}{session} 3<&0 </dev/null; "
                             f"exit $(($? == {SSH_FAILED} ? 1 : $?))")
