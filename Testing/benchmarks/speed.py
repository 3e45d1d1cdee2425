"""Times `correct` beside its peers, on simulated scans of three sizes: `make benchmark`."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchmarks.cases import corrected
from cbct_correction import load_model
from cbct_correction.simulation.field import Field
from cbct_correction.simulation.grid import Grid, centred_axis
from cbct_correction.simulation.phantoms import torso
from cbct_correction.simulation.scan import as_image, simulate_scan

SIZES = [(256, 64), (512, 93), (1024, 233)]
REPEATS = 3
FLOOR = "import sys, torch, SimpleITK as s; s.WriteImage(s.ReadImage(sys.argv[1]), sys.argv[2])"
PROCESSES = {
    "correct": ["-m", "cbct_correction", "correct"],
    "import torch, read, write": ["-c", FLOOR],
    "N4": [str(Path(__file__).with_name("peers.py"))],
}
# Linux passes a parent's peak memory on to its child, so a small process in between does the measuring.
MEASURED = (
    "import resource, subprocess, sys, time; start = time.perf_counter(); "
    "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "use = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print([time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss])"
)


def scan(size, slices):
    grid = Grid.centred(centred_axis(slices, 186 / slices), size, 460 / size)
    return as_image(simulate_scan(torso(grid), grid, Field(460, 200, half_fan=True), np.random.default_rng(0)), grid)


def timed(function, *arguments):
    """The median time of some calls, and the last result."""
    seconds = []
    while len(seconds) < REPEATS and sum(seconds) < 30:
        started = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def cost(arguments):
    """Seconds on the clock, seconds of CPU and peak GB of one Python process."""
    wall, cpu, peak = json.loads(subprocess.check_output([sys.executable, "-c", MEASURED, sys.executable, *arguments]))
    return wall, cpu, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main():
    print(f"{os.cpu_count()} cores")
    model = load_model()
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/in.nrrd", f"{folder}/out.nrrd"]
        for size, slices in SIZES:
            image = scan(size, slices)
            sitk.WriteImage(image, files[0])
            print(f"{size}x{size}x{slices}\n  {'Python call':28}{timed(corrected, image, model)[0]:6.2f} s")
            for name, arguments in PROCESSES.items():
                seconds, (_, _, memory) = timed(cost, [*arguments, *files])
                print(f"  {name:28}{seconds:6.2f} s {memory:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
