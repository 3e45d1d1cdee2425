"""The error of a target's mean dose when a method's image stands in for the CT, inside the scan's field of view."""

import json
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from benchmarks.dose import ArcsOnTarget, deepest_point
from benchmarks.results.scoring import Method, key_of
from cbct_correction import DoseOptions
from cbct_correction.dose.anatomy import Anatomy
from cbct_correction.evaluation.depth.density_table import DEFAULT_TABLE
from cbct_correction.image.field_of_view.masks import scanned_interior
from cbct_correction.image.grid import VoxelGrid, resample
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import replacing

BULK = Method("Water, lung and bone", "bulk", None)
_LUNG_HU, _BONE_HU = (-400, -740), (200, 450)
"""The threshold of each on the CT, and the value that it gets."""
_SITES = {"pelvis": "Pelvis", "abdomen": "Abdomen", "thorax": "Thorax", "headneck": "Head and neck"}


def dose_table(methods, simulated, real, work):
    """In percent: the mean size of the error at each site, and the real scan's with its sign."""
    methods = [*methods[:2], BULK, *methods[2:]]
    trials = map(_Trial, (real, *simulated))
    on_real, *errors = np.array([[trial.error(method, work) for method in methods] for trial in trials])
    sites = np.array([scan.subject.partition("_")[0] for scan in simulated])
    columns = [[f"{mean:.1f}" for mean in np.abs(errors)[sites == site].mean(0)] for site in _SITES]
    rows = zip([method.name for method in methods], *columns, map("{:+z.1f}".format, on_real), strict=True)
    return [["Dose error", *_SITES.values(), "Real abdomen"], *map(list, rows)]


class _Trial:
    def __init__(self, scan):
        self._scan = scan

    def error(self, method, work):
        path = work / "dose" / f"{key_of(method.key, self._scan.digest())}.json"
        if not path.exists():
            print(f"Calculating the dose for {method.name}", flush=True)
            with replacing(path) as draft:
                draft.write_text(json.dumps(self._calculated(method)))
        return json.loads(path.read_text())

    @cached_property
    def _plan(self):
        """The target lies in the middle of what was scanned of the body."""
        cbct, ct = (Scan.cleaned(self._scan.read(role)) for role in ("cbct", "ct"))
        seen = resample(scanned_interior(cbct.hu, cbct.grid.spacing_mm), cbct.grid, ct.grid)
        centre_mm = deepest_point(seen & (ct.hu > -500), ct.grid, round(np.flatnonzero(seen.any((1, 2))).mean()))
        return ArcsOnTarget(ct, centre_mm, options=DoseOptions(arc_step_degrees=20)), seen

    def _calculated(self, method):
        arcs, seen = self._plan
        ct = arcs.calculation.ct
        if method is BULK:
            hu = np.select([ct.scan.hu < _LUNG_HU[0], ct.scan.hu > _BONE_HU[0]], [_LUNG_HU[1], _BONE_HU[1]])
        else:
            image = method.correct(self._scan.read("cbct"))
            hu = resample(sitk.GetArrayFromImage(image).astype(np.float32), VoxelGrid.of(image), ct.scan.grid)
        today = Scan(np.where(seen & ct.body, hu, ct.scan.hu), ct.scan.grid)
        return arcs.change_percent(Anatomy.of(today, ct.body, DEFAULT_TABLE, ct.grid))
