"""The figures of one held-out case. Every method is scored on the same voxels and ROIs."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from cbct_correction.datasets.cases import Case
from cbct_correction.evaluation.metrics.agreement import agreement
from cbct_correction.evaluation.metrics.contrast import cnr
from cbct_correction.evaluation.metrics.fidelity import AnatomyFeatures
from cbct_correction.evaluation.metrics.uniformity import snu
from cbct_correction.evaluation.rois.automatic import place_rois
from cbct_correction.evaluation.rois.reading import read_rois
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rois.statistics import RoiStatistics, roi_statistics
from cbct_correction.evaluation.values import Value, difference
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.scan import Scan
from cbct_correction.options.measuring import MeasureOptions
from cbct_correction.training.data.pair import read_pair
from cbct_correction.training.validation import Scores, measured

_ROI_FILE = "rois.seg.nrrd"
_SLICE_PLACES, _MARGIN_VOXELS = (np.arange(12) + 0.5) / 12, 16
_SOFT = ("bladder", "muscle", "fat")
_CONTRASTS = (("muscle", "fat"), *(("CTV", tissue) for tissue in _SOFT), *((one, "air") for one in (*_SOFT, "CTV")))


class PairScorer:
    def __init__(self, case: Case, keep_mismatch: bool) -> None:
        self.pair = pair = read_pair(case, keep_mismatch, check=False)
        self._field = scanned_voxels(pair.cbct) & ~pair.left_out
        body = bounding_box(pair.scored, _MARGIN_VOXELS)
        # The anatomy's figures look at no more slices than these, so the others need not be prepared.
        filled = np.flatnonzero(pair.scored.any((1, 2)))
        self._sample: tuple[Any, ...] = (np.unique(filled[(_SLICE_PLACES * len(filled)).astype(int)]), *body[1:])
        self._anatomy = AnatomyFeatures(pair.cbct[self._sample].astype(np.float32), pair.grid.spacing_mm)
        size_mm = MeasureOptions().roi_size_mm
        if path := _roi_file(case):
            self._rois = read_rois(path, Scan(pair.cbct, pair.grid), size_mm).rois
        else:
            self._rois = place_rois(pair.ct[body], pair.cbct[body], pair.scored[body], pair.grid.cropped(body), size_mm)
        self._truth = self._statistics(pair.ct)

    def reference(self) -> Scores:
        return measured(_of_rois(self._truth))

    def score(self, hu: np.ndarray) -> Scores:
        pair, found = self.pair, self._statistics(hu)
        values = agreement(hu, pair.ct, pair.scored)["all"]
        values |= self._anatomy.structure_kept(hu[self._sample].astype(np.float32), self._field[self._sample])
        for group, own in found.items():
            errors = [difference(one.mean, truth.mean) for one, truth in zip(own, self._truth[group], strict=True)]
            values[f"error/{group}"] = float(np.mean([abs(error) for error in errors if isinstance(error, float)]))
        return measured(values | _of_rois(found))

    def _statistics(self, hu: np.ndarray) -> dict[str, list[RoiStatistics]]:
        groups = defaultdict(list)
        for roi in self._rois:
            if isinstance((found := roi_statistics(roi, Scan(hu, self.pair.grid), self._field)).mean, float):
                groups[_group(roi)].append(found)
        return dict(groups)


def rois_digest(case: Case) -> str:
    """Empty for automatic ROIs. A case whose ROIs have changed is scored again."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if (path := _roi_file(case)) else ""
    except OSError:
        return "unreadable"  # Scoring reports it.


def _roi_file(case: Case) -> Path | None:
    return next((path for path in case.folder.iterdir() if path.name.lower() == _ROI_FILE), None)


def _group(roi: Roi) -> str:
    """By which ROIs are matched between cases: "Fat_2" is fat, and "ctv 70Gy" and "CTV_bladder" are the CTV."""
    if re.search("(?<![a-z])ctv", roi.name.lower()):
        return "CTV"
    return roi.tissue or re.sub(r"[\s_-]*\d+$", "", " ".join(roi.name.lower().split())) or roi.name


def _of_rois(groups: dict[str, list[RoiStatistics]]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for group, found in groups.items():
        values[f"hu/{group}"] = float(np.mean(np.array([one.mean for one in found])))
        values[f"snu/{group}"] = snu(found)
    for first, second in _CONTRASTS:
        if first in groups and second in groups:
            values[f"cnr/{first} against {second}"] = cnr(groups[first], groups[second])
    return values
