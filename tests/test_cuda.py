"""Device memory, on the double of the CUDA runtime."""

import os
import re
import subprocess
import sys

import pytest
from support import (BUILD, DOUBLE, ROOT, WORKLOADS, Process, asan, cuda, gpudirect, json_lines,
                     libfabric_version, local, needs_toolkit, new_port, pair, run, strict)

STAGEABLE = [each for each in WORKLOADS if not re.search("atomic|mr_perf", each)]


def memories(result):
    return result["client_memory"], result["server_memory"]


@needs_toolkit
@pytest.mark.parametrize("workload", WORKLOADS)
def test_every_benchmark_direct(workload):
    result = local(f"{workload} -D cuda -i 1 -S 1000 -I 70 -w 3 -v", gpudirect(demand="all")).result
    assert memories(result) == ("cuda-direct", "cuda-direct")


@needs_toolkit
@pytest.mark.parametrize("workload", STAGEABLE)
def test_every_benchmark_staged(workload):
    verify = "-v" if STAGEABLE.index(workload) % 2 else ""
    outcome = local(f"{workload} -D cuda --stage -S l:8,1000 -I 70 -w 3 {verify}",
                    {**cuda(), **strict(demand="all")}).ok()
    assert [memories(result) for result in outcome.results] == [("cuda-staged",) * 2] * 2


@needs_toolkit
@pytest.mark.parametrize("server, client", [("-D cuda", ""), ("", "-D cuda"),
                                            ("-D cuda --stage", ""), ("", "-D cuda --stage"),
                                            ("-D cuda", "-D cuda --stage")])
@pytest.mark.parametrize("workload", ["fi_rma_bw -o write -v", "fi_rma_bw -o read --direction uni",
                                      "fi_rma_pingpong -o write"])
def test_each_side_chooses_its_memory(workload, server, client):
    def name(options):
        return "cuda-staged" if "stage" in options else "cuda-direct" if options else "host"

    command = f"{workload} -p tcp -S 3000 --slots 5 -I 33"
    for side in pair(f"{command} {server}", f"{command} {client}", gpudirect(), gpudirect()):
        assert memories(side.result) == (name(client), name(server))


@needs_toolkit
@pytest.mark.parametrize("method", ["", "--stage"])
@pytest.mark.parametrize("workload", ["fi_rma_bw -o write", "fi_rma_bw -o read", "fi_rdm_bw",
                                      "fi_rdm_pingpong", "fi_rma_scatter --blocks 9"])
def test_the_closing_check_reads_the_device(workload, method):
    outcome = local(f"{workload} -p tcp -D cuda {method} -S 1000 -I 20",
                    gpudirect(fault="flip:0+:500"))
    assert not outcome.failed(5, "offset 500").results


@needs_toolkit
@pytest.mark.parametrize("slow", [0, 1], ids=["server", "client"])
@pytest.mark.parametrize("workload", ["fi_rma_bw -o write --direction uni", "fi_rdm_tagged_bw",
                                      "fi_rma_bw -o read --direction uni", "fi_rdm_pingpong"])
def test_the_copies_of_both_sides_are_inside_the_clock(workload, slow):
    command = f"{workload} -p tcp -D cuda --stage -S 1k -I 1 -w 0"
    delays = [cuda(copy_us=60000 * (side == slow)) for side in (0, 1)]
    assert pair(command, command, *delays)[1].result["seconds"] >= 0.06


@needs_toolkit
def test_copies_overlap_with_transfers(tmp_path):
    """Ten parts each take 0.1 s to copy out, to post and to copy in: 3 s one after another."""
    result = local("fi_rdm_bw -p tcp -D cuda --stage -S 1k -W 1 --slots 2 -I 10 -w 0",
                   {**cuda(copy_us=100000, log=tmp_path / "log"),
                    **strict(fault="sleep:0+:100")}).result
    assert 1.2 <= result["seconds"] < 2
    for log in json_lines((tmp_path / "log").read_text()):
        assert max(log["from_device"], log["to_device"]) >= 10 * 1024 and log["live"] == 0


@needs_toolkit
def test_staged_messages_need_no_order():
    local("fi_rdm_bw -p tcp -S 64 -I 500 --samples 5 -D cuda --stage",
          {**cuda(), **strict(withhold="send_order")}).ok()


@needs_toolkit
def test_the_run_record_names_the_gpu():
    outcome = local("fi_rdm_bw -p tcp -D CUDA -i 1 --stage -S 8 -I 1 --pin-core auto", cuda()).ok()
    for host in outcome.records[0]["hosts"].values():
        (device,) = host["devices"]
        assert (device["index"], device["name"]) == (1, "Fake GPU 1")
        assert device["pci_address"] == "0000:02:00.0"
        assert "CUDA 1" in device["driver"] and re.fullmatch(r"1[23]\.\d+", device["runtime"])
    assert "Fake GPU 1" in outcome.err


@needs_toolkit
def test_scatter_deals_its_regions_over_the_devices(tmp_path):
    local("fi_rma_scatter -p tcp -D cuda -i 0,2 --src-regions 5 --dst-regions 2 --blocks 23 -S 100 "
          "-I 2 -v --merge", {**gpudirect(), **cuda(devices=3, log=tmp_path / "log")}).ok()
    assert sorted(log["allocations"] for log in json_lines((tmp_path / "log").read_text())) == [
        [1, 0, 1], [3, 0, 2]]


@needs_toolkit
@pytest.mark.parametrize("options, offer", [("-R", "hmem"), ("", "hmem_dmabuf_only")])
def test_dmabuf_when_asked_for_or_the_only_way(options, offer):
    command = f"fi_rma_bw -p tcp -D cuda {options} -S 1000 -I 70 -v"
    outcome = local(command, gpudirect(offer=offer, demand="all"))
    if libfabric_version("libfabric_api") < (1, 20):
        outcome.failed(61, "1.20")
        return
    assert memories(outcome.result) == ("cuda-dmabuf", "cuda-dmabuf")
    outcome = local(command, {**gpudirect(offer=offer), **cuda(dmabuf=0)})
    outcome.failed(61, "cannot export a dmabuf")


@needs_toolkit
@pytest.mark.parametrize("options, settings, status, words", [
    ("-p tcp --stage", {"driver": "none"}, 61, "no NVIDIA driver"),
    ("-p tcp --stage", {"devices": 0}, 61, "no GPU 0"),
    ("-p tcp --stage -i 2", {}, 61, "no GPU 2, as 2 are visible"),
    ("-p shm", {}, 61, "this libfabric was built without"),
    ("-p tcp", {}, 61, "FI_HMEM); add --stage"),
    ("-p tcp --stage -S 1m", {"memory": 10000000}, 12, "but 10000000 of its 10000000 are free"),
    ("-p tcp --stage -S 8", {"fail_copy": 3}, 1, "cudaStreamSynchronize failed on GPU 0"),
])
def test_each_obstacle_has_its_message_on_both_sides(options, settings, status, words):
    for side in pair("fi_rdm_bw", f"fi_rdm_bw -D cuda {options}", client_env=cuda(**settings)):
        assert not side.failed(status, words).results


@needs_toolkit
def test_the_runtime_is_loaded_only_when_needed_and_may_be_version_12(tmp_path):
    def hide(*names):
        """An empty file in the way stops the loader from looking further."""
        for name in names:
            (tmp_path / name).unlink(missing_ok=True)
            (tmp_path / name).touch()

    command = "fi_rdm_bw -p tcp -S 8 -I 1"
    hide("libcudart.so.13")
    for name in ("libcudart.so.12", "libcuda.so.1"):
        (tmp_path / name).symlink_to(DOUBLE / "libcuda.so.1")
    local(f"{command} -D cuda --stage", cuda(tmp_path)).ok()
    hide("libcudart.so.12")
    local(f"{command} -D cuda --stage", cuda(tmp_path)).failed(61, "install the CUDA runtime")
    local(command, cuda(tmp_path)).ok()


@needs_toolkit
def test_a_persistent_server_uses_the_device_for_each_client():
    port = new_port()
    Process(f"fi_rdm_bw --persistent -p tcp -D cuda --stage -B {port}", cuda())
    for _ in range(2):
        result = run(f"fi_rdm_bw -S 8 -I 9 -P {port} --format json 127.0.0.1").result
        assert memories(result) == ("host", "cuda-staged")


@needs_toolkit
def test_the_gpu_check_runs_on_the_double():
    done = subprocess.run([sys.executable, ROOT / "scripts/gpu/check.py", "--bin", BUILD / "bin",
                           "--quick", "--direct-provider", "tcp"], text=True, capture_output=True,
                          env={**os.environ, **gpudirect(), **asan("detect_leaks=0")},
                          timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^[1-9]\d* passed, 0 failed", done.stdout, re.M)


@pytest.mark.skipif(DOUBLE.exists(), reason="built with the CUDA headers")
def test_a_build_without_the_toolkit_says_so():
    local("fi_rma_bw -p shm -D cuda").failed(61, "built without the CUDA toolkit")


@pytest.mark.parametrize("command, words", [
    ("fi_rma_bw --stage", "needs -D"),
    ("fi_rma_bw -D cuda -i 0,1", "several devices"),
    ("fi_rma_bw -D cuda --stage -R", "-R does not go with --stage"),
    ("fi_rma_bw -D cuda -j 8", "never injected"),
    ("fi_atomic_perf -D cuda --stage", "would not be atomic"),
    ("fi_rma_scatter -D cuda -i 0,,1", "'0,,1'"),
])
def test_device_options_that_cannot_act_are_refused(command, words):
    local(command).failed(1, words)
