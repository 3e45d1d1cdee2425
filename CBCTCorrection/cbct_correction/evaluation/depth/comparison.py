"""The water-equivalent depths of a study's volumes, side by side."""

from collections.abc import Callable, Iterator

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import Rays
from cbct_correction.evaluation.depth.result import DEPTH, GANTRY_DEGREES, Depths
from cbct_correction.evaluation.metrics.values import NotMeasurable, Value
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Limit, Row
from cbct_correction.options.measuring import PATIENT_POSITIONS

_CUT = NotMeasurable("every ray crosses missing tissue")
_Figure = Callable[[np.ndarray], np.floating]
_ERRORS: dict[str, tuple[str, _Figure]] = {
    "me_mm": ("Mean depth error (mm)", np.mean),
    "mae_mm": ("Depth MAE (mm)", lambda errors: np.abs(errors).mean()),
    "max_ae_mm": ("Largest depth error (mm)", lambda errors: np.abs(errors).max()),
}


def compare_depths(study: Study, point_mm: np.ndarray, table: DensityTable, scanned_as: str = "") -> Depths:
    """`scanned_as` is the patient position in the CBCT's DICOM, which the study's options can overrule."""
    position = study.options.patient_position or (scanned_as if scanned_as in PATIENT_POSITIONS else "HFS")
    rays = [Rays(scan, point_mm, table, position) for scan in (*study.scans, study.reference) if scan]
    if not any(one.in_body for one in rays):
        place = ", ".join(f"{axis} {mm:z.1f}" for axis, mm in zip("LPS", point_mm, strict=True))
        raise CBCTError(f"The depth point ({place} mm) is not inside the body. L and P are Slicer's R and A, negated.")
    for index, one in enumerate(rays[: len(study.scans)]):
        if study.reference and index not in study.unscored:
            one.drop_cuts_shown_by(rays[-1])
        if index:
            one.drop_cuts_of(rays[0])
    return Depths(point_mm, position, table.name, np.array([one.depths_mm for one in rays]))


def depth_rows(study: Study, depths: Depths, max_error_mm: float) -> Iterator[Row]:
    known = np.isfinite(depths.mm)
    shared = known[known.any(1)].all(0)
    apart = NotMeasurable("the volumes have no measurable angle in common")
    means = [_figure(np.mean, mm[shared], apart) if np.isfinite(mm).any() else _CUT for mm in depths.mm]
    yield Row(DEPTH, "Mean depth (mm)", ("depth", "mean_mm"), means)
    if study.reference:
        known &= known[-1]
    counts = list(map(float, known.sum(1)))
    yield Row(DEPTH, f"Measurable angles, of {len(GANTRY_DEGREES)}", ("depth", "angles"), counts, 0)
    for key, (label, of) in _ERRORS.items() if study.reference else ():
        values = [
            study.unscored.get(n) or _figure(of, (mm - depths.mm[-1])[known[n]], _CUT)
            for n, mm in enumerate(depths.mm[:-1])
        ]
        limit = Limit(high=max_error_mm, required=True) if key == "mae_mm" else None
        yield Row(DEPTH, label, ("depth", key), values, 1, limit, against_reference=True)


def depth_notes(study: Study, depths: Depths) -> Iterator[str]:
    missing = np.isnan(depths.mm).sum(1)
    names = [*study.names, "the reference"]
    if cut := [f"{count} angles of {name}" for name, count in zip(names, missing, strict=False) if count]:
        yield f"The depth is not measurable where a ray crosses missing tissue: at {' and '.join(cut)}."


def _figure(of: _Figure, values: np.ndarray, absent: NotMeasurable) -> Value:
    return float(of(values)) if values.size else absent
