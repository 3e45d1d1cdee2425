"""The peak memory of `train` and its wait for data, against the number of pairs: `make benchmark-training`."""

import argparse
import os
import resource
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import SimpleITK as sitk

from cbct_correction import TrainOptions, train
from cbct_correction.options import NETWORKS
from cbct_correction.simulation.fast.whole_scan import sample_pair
from cbct_correction.training import loop


def timed_batches(load, waits):
    def batches(*arguments):
        started = time.perf_counter()
        for batch in load(*arguments):
            waits.append((started, time.perf_counter()))
            yield batch
            started = time.perf_counter()

    return batches


def measure(pairs, run, network, steps):
    """Seconds a step, and the share of them spent waiting. The first step, which warms up, does not count."""
    waits = []

    def stop_when_timed(fraction, step):
        if len(waits) > steps:
            raise KeyboardInterrupt

    with patch.object(loop, "_load", timed_batches(loop._load, waits)), suppress(KeyboardInterrupt):
        train(pairs, run, TrainOptions(network=network), progress=stop_when_timed)
    seconds = waits[-1][1] - waits[0][1]
    return seconds / steps, sum(end - start for start, end in waits[1:]) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=NETWORKS, default="unet")
    parser.add_argument("--pairs", type=int, nargs="+", default=[10, 500])
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for role, image in zip(("cbct", "ct"), sample_pair(), strict=True):
            sitk.WriteImage(image, folder / f"{role}.nrrd", useCompression=True)
        print(f"{os.cpu_count()} cores, {arguments.network}, links to one simulated pair of {image.GetSize()}")
        for count in arguments.pairs:
            for number in range(count):
                (case := folder / f"pairs{count}" / str(number)).mkdir(parents=True)
                for file in folder.glob("*.nrrd"):
                    (case / file.name).hardlink_to(file)
            seconds, waiting = measure(case.parent, folder / f"run{count}", arguments.network, arguments.steps)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(
                f"{count:4} pairs: peak so far {peak:.2f} GB, {seconds:.2f} s a step, {waiting:.2%} waiting", flush=True
            )


if __name__ == "__main__":
    main()
