"""The error that is left in real scans of patients, beside N4 and plain water."""

import numpy as np

from benchmarks.accuracy import real, scorer, tool
from benchmarks.accuracy.corrector import destreaked
from benchmarks.peers import n4
from support.scans import like, voxels
from support.shared_data import shared_data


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


def _as_water(image):
    hu = voxels(image)
    return like(image, np.where(hu > -450, 0, hu))
