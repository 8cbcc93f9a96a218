"""confine.py no-huge-pages|no-attach COMMAND...: runs it as a strict host or container would."""

import ctypes
import errno
import os
import platform
import struct
import sys

PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, PR_SET_THP_DISABLE = 22, 38, 41
SECCOMP_MODE_FILTER = 2
LOAD_CALL, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL_WITH = 0x7FFF0000, 0x50000
# process_vm_readv; process_vm_writev is the next.
FIRST_CALL = {"x86_64": 310, "aarch64": 270, "riscv64": 270, "ppc64le": 351, "s390x": 340}


def prctl(*numbers):
    words = [ctypes.c_ulong(number) for number in (*numbers, 0, 0, 0)[:5]]
    assert ctypes.CDLL(None).prctl(*words) == 0


def deny_attach():
    call = FIRST_CALL[platform.machine()]
    steps = [(LOAD_CALL, 0, 0, 0), (JUMP_IF_EQUAL, 2, 0, call), (JUMP_IF_EQUAL, 1, 0, call + 1),
             (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, FAIL_WITH | errno.EPERM)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


if __name__ == "__main__":
    {"no-huge-pages": lambda: prctl(PR_SET_THP_DISABLE, 1), "no-attach": deny_attach}[sys.argv[1]]()
    os.execvp(sys.argv[2], sys.argv[2:])
