"""Times the reference metrics beside scikit-image on a simulated 512x512x100 pair: `make benchmark`."""

import statistics
import time

import numpy as np
import SimpleITK as sitk

from benchmarks.cases import scan, truth
from cbct_correction import measure
from cbct_correction.evaluation.metrics.agreement import agreement
from cbct_correction.evaluation.study import Study
from cbct_correction.image.scan import Scan
from support.oracle import scikit_agreement

SIZE, SLICES, REPEATS = 512, 100, 3


def main():
    cbct, ct = scan(SIZE, SLICES), truth(SIZE, SLICES)
    study = Study({"cbct": Scan.of(cbct)}, Scan.of(ct))
    body = sitk.GetArrayFromImage(sitk.Resample(study.grid.image(study.mask.view(np.uint8)), cbct)) > 0
    image, reference = study.scans[0].hu, study.reference.hu
    whole = np.ones_like(body)
    calls = {
        "body: scikit-image and numpy": lambda: scikit_agreement(image, reference, body),
        "body: ours": lambda: agreement(image, reference, body),
        "body: measure(), with masks and alignment": lambda: measure(cbct, ct),
        "whole image: scikit-image and numpy": lambda: scikit_agreement(image, reference, whole),
        "whole image: ours": lambda: agreement(image, reference, whole),
    }
    for name, call in calls.items():
        times = []
        for _ in range(REPEATS):
            wall, cpu = time.perf_counter(), time.process_time()
            call()
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        print(f"{name:44}{wall:6.2f} s, CPU {cpu:6.2f} s", flush=True)


if __name__ == "__main__":
    main()
