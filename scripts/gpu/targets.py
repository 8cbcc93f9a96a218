"""Tables of the measured rates, each with its target and verdict."""

from statistics import median
from typing import Optional

from borrowed import ABSENT, Table, digits
from speeds import MEMCPY, SIZES, Comparison, Run, Samples

OF_FABTESTS = 1.0
OF_FABTESTS_VERIFIED = 10.0
OF_SLOWER_LEG = 0.9

TITLES = {"direct": "Direct, device to device, MB/s, and the ratio to fabtests",
          "staged": "Staged on tcp, device to device, MB/s, and the ratio to the slowest of "
                    "the run on host memory and the two PCIe copies"}


def row(comparison: Comparison, index: int, samples: Samples) -> dict[str, str]:
    def rate(run: Run, column: str = "MB/s") -> Optional[float]:
        return median(rates[column][index] for rates in samples[run]) if run in samples else None

    own = rate(("fabmark", comparison.label))
    copies = {f"copy {way}": rate(MEMCPY, way) for way in ("to device", "from device")}
    if comparison.path == "staged":
        rivals = {"host memory": rate(("host", comparison.label)), **copies}
        shown, target = rivals, OF_SLOWER_LEG
    else:
        rivals = {"fabtests": rate(("fabtests", comparison.label))}
        shown = {**rivals, "copy on device": rate(MEMCPY, "on device"), **copies}
        target = OF_FABTESTS_VERIFIED if comparison.verify else OF_FABTESTS

    known = [value for value in rivals.values() if value]
    ratio = own / min(known) if own and len(known) == len(rivals) else None
    return {"case": comparison.program + " -v" * comparison.verify, "bytes": str(SIZES[index]),
            "fabmark": digits(own), **{name: digits(value) for name, value in shown.items()},
            "ratio": digits(ratio), "target": f"{target:g}",
            "met": ABSENT if ratio is None else "yes" if ratio >= target else "no"}


def show(chosen: list[Comparison], samples: Samples) -> None:
    verdicts = []
    for path, title in TITLES.items():
        rows = [row(comparison, index, samples) for comparison in chosen
                if comparison.path == path for index in range(len(SIZES))]
        if rows:
            print(f"\n{Table(title, rows).markdown()}")
        verdicts += [cells["met"] for cells in rows]
    print("\nRates are medians over the rounds; a copy is a plain cudaMemcpy, with pinned host "
          f"memory.\nSpeed targets: {verdicts.count('yes')} met, {verdicts.count('no')} missed, "
          f"{verdicts.count(ABSENT)} not measured. A miss does not fail the run.")
