"""Each planted bug fails a case that passes without it, in words that point at the cause."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BUILD, PATIENCE, ROOT, run, sanitizer_runtime, strict

HANG = "nothing moved"
ALONE = ("fi_cntr_test", "fi_cq_test", "fi_eq_test", "fi_mr_cache_evict")

# For each command: the bug, the case, and a pattern for its reason.
CATCHES = {
    "fi_msg": [
        ("doubled_completion", "sizes", r"send of \d+ bytes: expected no further entry"),
        ("selective_ignored", "selective-send", "no FI_COMPLETION: expected no entry"),
        ("length_of_buffer", "sizes", "length of the receive .*: expected 1, found 262145"),
        ("send_flagged_tagged", "sizes", "flags of the send .*: expected no FI_TAGGED"),
        ("vector_context", "vectors", "expected the context of a posted operation, found 0x"),
        ("first_segment_only", "vectors", r"byte \d+ of buffer 1"),
        ("segment_boundary", "sizes", "length of the receive .*: expected 262145, found 262144"),
        ("counter_doubles_large", "counters", "FI_RECV counter: expected 3, found 4"),
        ("counter_misses_inject", "counters-inject", f"{HANG}.*FI_SEND counter after fi_inject")],
    "fi_rdm": [
        ("tag_of_receive", "tagged-match", "tag of the message: expected"),
        ("mask_ignored", "tagged-match", "to match the receive of tag .* that ignores 0x1,"),
        ("source_zero", "source", "source address of a message: expected 0x1, found 0x0"),
        ("source_ignored", "tagged-directed", "to match the directed tagged receive")],
    "fi_inject_test -N -A inject": [
        ("lost_completion", "sendmsg-inject", f"{HANG}.*the completion of the send of 1 bytes"),
        ("inject_flag_read_late", "sendmsg-inject", "byte 0 of buffer")],
    "fi_inject_test -A inject": [
        ("inject_read_late", "inject", "byte 0 of buffer"),
        ("inject_completes", "inject", r"posted operation, found \(nil\) in .* FI_SEND")],
    "fi_inject_test -N -A inj_complete": [
        ("early_send_completion", "sendmsg-complete", r"byte 0 of buffer \d \(263168 bytes\)")],
    "fi_limits -e msg": [
        ("rare_lost_completion", "sweep", f"{HANG}.*the completion of the send of 256 bytes"),
        ("rare_stale_send", "sweep", r"of the completed message of \d+ bytes"),
        ("rare_doubled_send", "sweep", "length of the receive .*: expected 257, found 256"),
        ("rare_corrupt_write", "sweep-delivery", r"byte \d+ of the completed write"),
        ("eager_boundary", "sweep", "byte 4031 of the completed message of 4032 bytes"),
        ("early_read_completion", "sweep-read", "byte 0 of the completed read"),
        ("early_delivery", "sweep-delivery", "completed write .* with FI_DELIVERY_COMPLETE"),
        ("unaligned_read", "sweep-read", "byte 0 of the completed read of 1 bytes"),
        ("write_overrun", "sweep-delivery", "which nothing should have changed"),
        ("read_flagged_write", "sweep-read", "expected FI_RMA, FI_READ, found FI_RMA, FI_WRITE"),
        ("first_target_only", "iov-limit-read", r"byte \d+ of segment"),
        ("inject_boundary", "inject-size", "fi_inject: expected 0, found -FI_EMSGSIZE")],
    "fi_limits -e rdm": [
        ("tag_32_bits", "tag-bits", "while trying bits 32 to 39")],
    "fi_resmgmt_test": [
        ("full_queue_drops", "tx-context", f"{HANG}.*the completion of send \\d+ of")],
    "fi_cq_data -e msg -o senddata": [
        ("cq_data_32_bits", "senddata", "expected 0x8123456789abcdef, found 0x89abcdef"),
        ("cq_data_flag_sticks", "no-data", "expected no FI_REMOTE_CQ_DATA")],
    "fi_cq_data -e rdm -o senddata": [
        ("tagged_cq_data_lost", "tsenddata", "tagged receive .*: expected FI_REMOTE_CQ_DATA"),
        ("tinjectdata_missing", "tinjectdata", "fi_tinjectdata: expected 0, found -FI_ENOSYS")],
    "fi_cq_data -e msg -o writedata": [
        ("writedata_flagged_local", "writedata", "inbound write .*: expected FI_REMOTE_WRITE"),
        ("inject_cq_data_lost", "inject-writedata", f"{HANG}.*the inbound write with CQ data")],
    "fi_truncation -e msg": [
        ("truncation_silent", "small", "expected the error FI_ETRUNC, found success"),
        ("truncation_olen", "olen-small", "olen of the truncated receive: expected 33, found 0"),
        ("truncation_overrun", "bounds", "byte 2001 of .* nothing should have changed")],
    "fi_multi_recv -e rdm -I 5": [
        ("multi_recv_kept", "packing", f"{HANG}.*a full buffer, with FI_MULTI_RECV"),
        ("multi_recv_start", "packing", "buf of the multi-receive .* found offset 0")],
    # In libfabric 1.17, tcp's discard is broken already.
    "fi_rdm_tagged_peek -p sockets": [
        ("peek_consumes", "peek", "expected the message, found FI_ENOMSG"),
        ("discard_ignored", "discard", "a message that was discarded: .* found success")],
    "fi_ordering -e msg": [
        ("small_passes_large", "sas", "receive 1: expected send 1, .* found one of 8"),
        ("send_passes_write", "saw", "send of .* after write of .* the target held before"),
        ("read_passes_write", "raw", "read of .* after write of .* the target held before")],
    "fi_recv_cancel -e rdm": [
        ("cancel_ignored", "tagged", f"{HANG}.*the cancelled receive, with FI_ECANCELED"),
        ("cancel_oldest", "too-late", "expected success, found .* FI_ECANCELED"),
        ("error_context", "tagged", r"found \(nil\) in an entry with the error FI_ECANCELED"),
        ("counter_hides_error", "counter", "after a receive has failed: expected 0, found 1")],
    "fi_zero_length -e msg": [
        ("empty_send_lost", "send", f"{HANG}.*receive"),
        ("empty_read_hangs", "read", f"{HANG}.*the completion of the empty read"),
        ("readv_missing", "read-no-segments", "fi_readv: expected 0, found -FI_ENOSYS")],
    "fi_rdm_atomic -I 1 -o all": [
        ("atomic_unsigned", "base", "FI_MIN on FI_INT16"),
        ("atomic_bitwise", "base", "FI_LOR on FI_INT8"),
        ("atomic_strict_compare", "compare", "FI_CSWAP_GE on FI_INT8"),
        ("atomic_fetches_new", "fetch", "fetched element 0 of .* FI_SUM on FI_UINT64"),
        ("atomic_inject_one", "inject", r"target element \d+ of fi_inject_atomic")],
    "fi_rma_errors -e msg": [
        ("key_32_bits", "read-wrong-key-top", "forbidden read: expected an error entry"),
        ("access_ignored", "write-no-right", "byte 0 of .* nothing should have changed"),
        ("range_of_pages", "write-past-end", "guard byte 1 after"),
        ("closed_key_works", "write-closed", "byte 0 of .* nothing should have changed")],
    "fi_mr_cache_evict": [
        ("stale_registration", "munmap", "byte 0 of buffer 1")],
    "fi_cm_data": [
        ("reject_data_lost", "reject", "the data of fi_reject .* found 0")],
    "fi_cntr_test": [
        ("counter_wait_short", "wait", "fi_cntr_wait: expected -FI_ETIMEDOUT")],
    "fi_cq_test": [
        ("timeout_microseconds", "sread-timeout", "expected it to last"),
        ("signal_lost", "signal", f"{HANG}.*fi_cq_sread")],
    "fi_eq_test": [
        ("event_peek_consumes", "peek", "number of the event: expected 0, found 1")],
}
ROWS = {bug: (command, case, words)
        for command, rows in CATCHES.items() for bug, case, words in rows}
# These end only when time runs out.
WAITING = {bug for bug, (_, _, words) in ROWS.items() if HANG in words} | {
    "peek_consumes", "atomic_inject_one"}


def cases_of(command, names, bug):
    more = ("" if " -p " in command else " -p tcp") + ("" if command in ALONE else " --local")
    outcome = run(f"{command}{more} --case {','.join(sorted(names))} --format json "
                  f"--timeout {3 if bug in WAITING else 20}", strict(bug=bug))
    cases = {record["name"]: record for record in outcome.records if record["type"] == "case"}
    assert cases.keys() == names, outcome.err
    return cases


@pytest.fixture(scope="module")
def runs():
    """Several at a time, since most of a run is libfabric's start or a wait."""
    with ThreadPoolExecutor(6) as pool:
        planted = {bug: pool.submit(cases_of, ROWS[bug][0], {ROWS[bug][1]}, bug)
                   for bug in sorted(ROWS, key=lambda bug: bug not in WAITING)}
        controls = {command: pool.submit(cases_of, command, {row[1] for row in rows}, "none")
                    for command, rows in CATCHES.items()}
    return controls, planted


@pytest.mark.parametrize("bug", ROWS)
def test_bug_is_caught(runs, bug):
    (controls, planted), (command, case, words) = runs, ROWS[bug]
    control, caught = controls[command].result()[case], planted[bug].result()[case]
    assert control["result"] == "pass", control["reason"]
    assert caught["result"] in ("fail", "timeout"), caught["reason"]
    assert re.search(words, caught["reason"])


def test_every_bug_is_tested_and_described():
    folder = ROOT / "tests/strict"
    listed = re.findall(r"^BUG\((\w+)\)", (folder / "bugs.def").read_text(), re.MULTILINE)
    assert sorted(ROWS) == sorted(listed)
    assert re.findall(r"^\| `(\w+)`", (folder / "BUGS.md").read_text(), re.MULTILINE) == listed


def test_unknown_bug_is_refused():
    assert "STRICT_BUG: unknown word 'typo'" in run("fi_dom_test -p tcp", strict(bug="typo")).err


@pytest.mark.skipif(bool(sanitizer_runtime()), reason="it preloads the provider alone")
def test_score_counts_catches_and_misses():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/mutants/mutants.py", "--build", BUILD, "--only", "fabmark",
         "--sets", "unit", "--timeout", "20", "counter_wait_short", "atomic_bitwise"],
        env={**os.environ, "PYTHONPATH": str(ROOT / "scripts")},
        capture_output=True, text=True, timeout=2 * PATIENCE)
    assert re.search(r"counter_wait_short +caught +fi_cntr_test, wait", done.stdout), done.stderr
    assert re.search(r"atomic_bitwise +MISSED +no test reaches it", done.stdout)
    assert "fabmark catches 1 of 2" in done.stdout
    assert done.returncode == 1
