"""The share of an extended result's body that the CBCT never saw, and that was taken from the planning CT."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Row
from cbct_correction.evaluation.study import Study
from cbct_correction.image.body import body_of
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.grid import VoxelGrid, resample


class BorrowedTissue(NamedTuple):
    mask: np.ndarray
    grid: VoxelGrid
    percent: float
    """Its share of the body."""


def rows(inputs: MetricInputs) -> Iterator[Row | str]:
    study, found = inputs.study, inputs.study.once(borrowed_tissue)
    if found:
        values = [found[n].percent if n in found else None for n in range(len(study.scans))]
        yield Row("Against the input CBCT", "Body borrowed from the planning CT", ("borrowed_percent",), values, "%")
    for n, tissue in found.items():
        yield (
            f"{tissue.percent:.0f}% of the body in {study.names[n]} lies beyond the CBCT's field of view. "
            "It was borrowed from the planning CT, and shows the anatomy of that day."
        )


def borrowed_tissue(study: Study) -> dict[int, BorrowedTissue]:
    """By the index of each guided image. It is found from the voxels, since not every format keeps the mask."""
    cbct, found = study.scans[0], {}
    for n in sorted(study.guided - {0}):
        scan = study.scans[n]
        body = body_of(scan)
        mask = body & ~resample(scanned_voxels(cbct.hu), cbct.grid, scan.grid)
        if mask.any():
            found[n] = BorrowedTissue(mask, scan.grid, float(100 * np.count_nonzero(mask) / np.count_nonzero(body)))
    return found
