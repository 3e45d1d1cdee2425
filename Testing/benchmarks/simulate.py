"""Times `simulate` at its defaults for each bundled scanner, and measures water with artefacts off."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.options.simulation import SimulateOptions
from cbct_correction.simulation.rtk.scanner import bundled_scanners, read_scanner
from cbct_correction.simulation.rtk.simulating import simulate
from support.cone_beam import cylinder, water_error_hu


def speed(name):
    """From reading a 512 x 512 x 150 CT of a 360 mm cylinder to the written pair. The first also loads RTK."""
    with tempfile.TemporaryDirectory() as folder:
        (cts := Path(folder, "cts")).mkdir()
        sitk.WriteImage(sitk.Expand(cylinder(360, slices=75), (4, 4, 2)), cts / "ct.nrrd")
        wall, cpu = time.perf_counter(), time.process_time()
        assert simulate(cts, Path(folder, "pairs"), name).made
        return f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU"


def water(name):
    error = water_error_hu(read_scanner(bundled_scanners()[name]), SimulateOptions().binning)
    return f"mean {error.mean():.1f} HU, 99% within {np.percentile(abs(error), 99):.0f}, all within {abs(error).max()}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("speed", "water"), default="speed")
    measure = {"speed": speed, "water": water}[parser.parse_args().part]
    for scanner in bundled_scanners():
        print(f"{scanner}: {measure(scanner)}", flush=True)
