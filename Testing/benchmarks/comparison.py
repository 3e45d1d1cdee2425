"""Times Harms's comparison methods on the real abdomen, beside N4, and scores them."""

import csv
import json
import time

import numpy as np
import SimpleITK as sitk

from benchmarks.accuracy import real, scorer
from benchmarks.cases import simulated_pair
from benchmarks.peers import n4
from cbct_correction.comparison.forest import apply_forest, fit_forest
from cbct_correction.comparison.tissue_shading import correct_shading
from support.shared_data import shared_data


def timed(work, *arguments):
    begun = time.process_time()
    return work(*arguments), round(time.process_time() - begun, 1)


def main():
    score = scorer()
    rows = csv.DictReader(shared_data("ct/manifest.csv").read_text("utf-8").splitlines())
    names = [row["file"] for row in rows if row["split"] == "train" and row["site"] in ("pelvis", "abdomen")][:6]
    rng = np.random.default_rng(0)
    forest, seconds = timed(
        fit_forest, [simulated_pair(sitk.ReadImage(shared_data(f"ct/{n}")), rng)[:2] for n in names]
    )
    print(f"Grew the forest on {len(names)} simulated pairs in {seconds} s of CPU time.")
    cbct, ct = real("abdomen-cbct").image, real("abdomen-ct").image
    methods = {"tissue-shading": correct_shading, "random-forest": lambda scan: apply_forest(forest, scan), "N4": n4}
    for name, method in methods.items():
        corrected, seconds = timed(method, cbct)
        print(name, json.dumps({"cpu_seconds": seconds, **score(cbct, corrected, ct)}), flush=True)


if __name__ == "__main__":
    main()
