"""Runs every metric on a study."""

import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import import_module

from cbct_correction.evaluation import metrics
from cbct_correction.evaluation.depth.comparison import Depths
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rows import Caveat, Row
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Measurement
from cbct_correction.io.names import distinct
from cbct_correction.options.measuring import Tolerances
from cbct_correction.progress import Progress, silent

_LAST = {"rois": 1, "tissues": 2}


def tabulate(
    study: Study,
    rois: Collection[Roi],
    contrasts: Sequence[tuple[str, str]],
    tolerances: Tolerances,
    depths: Depths | None = None,
    progress: Progress = silent,
) -> Measurement:
    """`contrasts` pairs ROI names or tissues, foreground first."""
    names = distinct(roi.name for roi in rois)
    statistics = {replace(roi, name=name): study.statistics(roi) for roi, name in zip(rois, names, strict=True)}
    inputs = metrics.MetricInputs(study, statistics, contrasts, tolerances, depths)
    modules = [module.name for module in pkgutil.iter_modules(metrics.__path__)]
    found: list[Row | Caveat | str] = [*study.notes]
    for done, name in enumerate(modules):
        progress(done / len(modules), "Measuring")
        found += import_module(f"{metrics.__name__}.{name}").rows(inputs)
    rows = sorted((one for one in found if isinstance(one, Row)), key=lambda row: _LAST.get(row.key[0], 0))
    caveats = [one for one in found if isinstance(one, Caveat)]
    notes = dict.fromkeys(one if isinstance(one, str) else one.text for one in found if not isinstance(one, Row))
    return Measurement(study.names, study.reference is not None, rows, list(notes), caveats, list(statistics), depths)
