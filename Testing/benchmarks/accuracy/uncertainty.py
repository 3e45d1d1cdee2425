"""Whether the error that the second network expects is the error that is found."""

from itertools import groupby, pairwise

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from benchmarks.accuracy import scans, tool
from cbct_correction.image.scan import Scan
from cbct_correction.simulation.rtk.acquisition import acquire
from cbct_correction.simulation.rtk.scanner import find_scanner, read_scanner
from support.scans import voxels

_EDGES_HU = (0, 15, 25, 35, 50, 75, 110, 160, 3000)
_RTK_SCANS = {
    "varian-half-fan": "thorax_09",
    "elekta": "abdomen_04",
    "varian-full-fan": "headneck_03",
    "rossi-c-arm": "pelvis_02",
}


def calibration(correct):
    """For each band of expected error: its share of the body, and the mean error expected and found there, in HU."""
    table = {}
    for kind, cases in (("RTK", rtk_cases()), ("real", _real_cases())):
        for redraw in (True, False):
            voxel_pairs = []
            for cbct, truth, body in cases:
                hu, expected = map(voxels, correct.with_uncertainty(cbct, redraw))
                voxel_pairs.append([expected[body], np.abs(hu - truth)[body]])
            expected, found = np.concatenate(voxel_pairs, 1)
            for low, high in pairwise(_EDGES_HU):
                if (band := (expected >= low) & (expected < high)).any():
                    row = {"share": band.mean(), "expected": expected[band].mean(), "found": found[band].mean()}
                    table[f"{kind}{', destreaked' * redraw}, from {low} HU"] = row
    return table


def draw_curve(table, path):
    figure = Figure(figsize=(5, 4.2), layout="constrained")
    axes = figure.subplots()
    for scans_and_stage, bands in groupby(table.items(), lambda item: item[0].rpartition(",")[0]):
        points = [(row["expected"], row["found"]) for _, row in bands if row["share"] >= 0.01]
        axes.plot(*zip(*points, strict=True), "o-", label=scans_and_stage)
    axes.axline((0, 0), slope=1, color="gray", linestyle=":")
    axes.set(xlabel="Expected error (HU)", ylabel="Mean absolute error found (HU)")
    axes.legend()
    figure.savefig(path, dpi=110)


def rtk_cases():
    """Cone-beam scans from a simulator that the networks never saw."""
    rng, cases = np.random.default_rng(6), []
    for scanner, ct in _RTK_SCANS.items():
        pair = acquire(Scan.of(scans.whole_ct(ct)), read_scanner(find_scanner(scanner)), 8, True, rng)
        cases.append((pair.cbct, voxels(pair.ct), voxels(pair.mask) > 0))
    return cases


def _real_cases():
    """The pairs are aligned only rigidly, so the body is taken where both scans show soft tissue."""
    cases, stack = [], tool("slices")["stack"]
    for cbct, ct, mask in scans.real_slices().values():
        soft = ndimage.binary_erosion((abs(ct) < 250) & (cbct > -500) & (mask > 0), iterations=3)
        cases.append((stack(cbct), ct.astype(np.float32), voxels(stack(soft.view("u1"))) > 0))
    return cases
