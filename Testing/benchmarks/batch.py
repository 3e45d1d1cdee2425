"""The cost of a scan in `batch` beside that of a `correct` call, and the batch's memory: `make benchmark-batch`."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import SimpleITK as sitk

from benchmarks.cases import scan
from benchmarks.timing import PROGRAM, REPEATS, cost
from support.dicom import cbct_slices, save


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=100, help="each takes 50 MB of temporary space")
    parser.add_argument("--size", type=int, nargs=2, default=(512, 93), metavar=("PIXELS", "SLICES"))
    arguments = parser.parse_args()
    image = scan(*arguments.size)
    print(f"{os.cpu_count()} cores, simulated DICOM scans of {image.GetSize()}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = save(cbct_slices(sitk.GetArrayFromImage(image), image.GetSpacing()[::-1]), folder / "scan")
        calls = [cost([*PROGRAM, "correct", folder / "scan", folder / f"single{n}"]) for n in range(REPEATS)]
        wall, cpu, memory = map(statistics.median, zip(*calls, strict=True))
        print(f"{'correct':14}{wall:6.2f} s {cpu:6.2f} s CPU {memory:6.3f} GB", flush=True)
        for count in (arguments.scans // 10, arguments.scans):
            for number in range(count):
                copy = folder / f"inputs{count}" / str(number)
                copy.mkdir(parents=True)
                for file in files:
                    (copy / file.name).hardlink_to(file)
            all_wall, all_cpu, peak = cost([*PROGRAM, "batch", copy.parent, folder / f"outputs{count}"])
            print(
                f"{f'batch of {count}':14}{all_wall / count:6.2f} s {all_cpu / count:6.2f} s CPU {peak:6.3f} GB; "
                f"{all_wall / count / wall:.0%} of a call's time and {all_cpu / count / cpu:.0%} of its CPU a scan",
                flush=True,
            )


if __name__ == "__main__":
    main()
