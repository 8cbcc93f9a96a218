"""Time plain cudaMemcpy: `memcpy.py DEVICE SECONDS SIZE...` prints MB/s as JSON.

It is a program of its own, so that it has a time limit and holds no context during other runs.
"""

import ctypes
import json
import sys
import time
from ctypes import byref, c_size_t, c_void_p

RUNTIMES = ("libcudart.so.13", "libcudart.so.12")
TO_DEVICE, FROM_DEVICE, ON_DEVICE = 1, 2, 3  # enum cudaMemcpyKind
BURST = 16


def load_runtime() -> ctypes.CDLL:
    reasons = []
    for name in RUNTIMES:
        try:
            cuda = ctypes.CDLL(name)
        except OSError as error:
            reasons.append(str(error))
            continue
        cuda.cudaGetErrorString.restype = ctypes.c_char_p
        return cuda
    sys.exit("; ".join(reasons))


def require(cuda: ctypes.CDLL, code: int) -> None:
    if code:
        sys.exit(f"CUDA: {cuda.cudaGetErrorString(code).decode()}")


def rate(cuda: ctypes.CDLL, to: c_void_p, source: c_void_p, size: int, kind: int,
         seconds: float) -> float:
    copy, length = cuda.cudaMemcpy, c_size_t(size)
    copies, start = 0, time.perf_counter()
    while not copies or time.perf_counter() - start < seconds:
        for _ in range(BURST):
            if code := copy(to, source, length, kind):
                require(cuda, code)
        copies += BURST
    # A copy within the device returns before it is done.
    require(cuda, cuda.cudaDeviceSynchronize())
    return copies * size / (time.perf_counter() - start) / 1e6


def main(device: int, seconds: float, sizes: list[int]) -> None:
    cuda = load_runtime()
    require(cuda, cuda.cudaSetDevice(device))
    host, first, second = c_void_p(), c_void_p(), c_void_p()
    for allocate, buffer in ((cuda.cudaMallocHost, host), (cuda.cudaMalloc, first),
                             (cuda.cudaMalloc, second)):
        require(cuda, allocate(byref(buffer), c_size_t(max(sizes))))
    rates = {}
    for name, to, source, kind in (("to device", first, host, TO_DEVICE),
                                   ("from device", host, first, FROM_DEVICE),
                                   ("on device", second, first, ON_DEVICE)):
        rate(cuda, to, source, max(sizes), kind, seconds)  # warm-up
        rates[name] = [rate(cuda, to, source, size, kind, seconds) for size in sizes]
    print(json.dumps(rates))


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), [int(size) for size in sys.argv[3:]])
