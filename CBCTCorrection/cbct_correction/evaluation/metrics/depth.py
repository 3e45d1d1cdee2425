"""The mean water-equivalent depth over the gantry angles, and its errors against the reference."""

from collections.abc import Iterator

import numpy as np

from cbct_correction.evaluation.depth.comparison import DEPTH
from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Limit, Row
from cbct_correction.evaluation.values import NotMeasurable, Value

_CUT = NotMeasurable("every ray crosses missing tissue")
_APART = NotMeasurable("the volumes have no measurable angle in common")
_ERRORS = {"me_mm": "Mean depth error", "mae_mm": "Depth MAE", "max_ae_mm": "Largest depth error"}


def rows(inputs: MetricInputs) -> Iterator[Row | str]:
    if inputs.depths is None:
        return
    study, depths = inputs.study, inputs.depths.mm
    known = np.isfinite(depths)
    names, missing = [*study.names, "the reference"], (~known).sum(1)
    if cut := [f"{count} angles of {name}" for name, count in zip(names, missing, strict=False) if count]:
        yield f"The depth is not measurable where a ray crosses missing tissue: at {' and '.join(cut)}."
    shared = known[known.any(1)].all(0)
    means = [_CUT if np.isnan(mm).all() else float(mm[shared].mean()) if shared.any() else _APART for mm in depths]
    yield Row(DEPTH, "Mean depth", ("depth", "mean_mm"), means, "mm")
    counts = (known & known[-1] if study.reference else known).sum(1, dtype=float).tolist()
    yield Row(DEPTH, f"Measurable angles, of {known.shape[1]}", ("depth", "angles"), counts, digits=0)
    if study.reference:
        errors = [_errors(mm - depths[-1], study.unscored.get(n)) for n, mm in enumerate(depths[:-1])]
        for (key, name), values in zip(_ERRORS.items(), zip(*errors, strict=True), strict=True):
            limit = Limit(high=inputs.tolerances.max_depth_error_mm, required=True) if key == "mae_mm" else None
            yield Row(DEPTH, name, ("depth", key), values, "mm", 1, limit, against_reference=True)


def _errors(differences: np.ndarray, unscored: NotMeasurable | None) -> list[Value]:
    known = differences[np.isfinite(differences)]
    if unscored or not known.size:
        return [unscored or _CUT] * len(_ERRORS)
    return [float(known.mean()), float(abs(known).mean()), float(abs(known).max())]
