"""The error that is left in real and simulated scans of patients, beside N4 and plain water."""

import numpy as np

from benchmarks.accuracy import cts_by_site, real, scorer, tool
from benchmarks.accuracy.corrector import destreaked
from benchmarks.cases import simulated_pair
from benchmarks.peers import n4
from support.scans import like, voxels
from support.shared_data import shared_data

SCANS_PER_SITE = 6


def real_slices(correct):
    methods = {
        "uncorrected": lambda image: image,
        "water": _as_water,
        "n4": n4,
        "model": correct,
        "destreaked": lambda image: destreaked(correct(image)),
    }
    evaluate = tool("slices")["evaluate"]
    return {name: evaluate(shared_data("real/slices.npz"), method) for name, method in methods.items()}


def real_abdomen(correct):
    cbct, ct = real("abdomen-cbct").image, real("abdomen-ct").image
    results = {"uncorrected": cbct, "n4": n4(cbct), "model": correct(cbct)}
    results["destreaked"] = destreaked(results["model"])
    return {name: scorer()(cbct, image, ct) for name, image in results.items()}


def simulated(correct):
    """The mean absolute error in the body."""
    table, methods = {}, {"uncorrected": lambda image: image, "water": _as_water, "n4": n4, "model": correct}
    for site, cts in cts_by_site().items():
        rng, rows = np.random.default_rng(1), []
        for number in range(SCANS_PER_SITE):
            cbct, truth, body = simulated_pair(cts[number % len(cts)], rng)
            rows.append([np.abs(voxels(method(cbct)) - voxels(truth))[body].mean() for method in methods.values()])
        table[site] = dict(zip(methods, np.mean(rows, 0), strict=True))
    return table


def _as_water(image):
    hu = voxels(image)
    return like(image, np.where(hu > -450, 0, hu))
