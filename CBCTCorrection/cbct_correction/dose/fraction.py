"""One day against the plan: its contours, dose and figures."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cbct_correction.dose import gamma
from cbct_correction.dose.anatomy import Anatomy
from cbct_correction.dose.baseline import Baseline
from cbct_correction.dose.cautions import Cautions
from cbct_correction.dose.contours import CarriedStructure, carry_contours
from cbct_correction.dose.dvh import SampledStructure
from cbct_correction.dose.grids import averaged
from cbct_correction.dose.placement import PlacedScan
from cbct_correction.dose.results import FractionResult, Histograms, StructureResult
from cbct_correction.dose.tasks import ScanTask
from cbct_correction.image.structure import Structure
from cbct_correction.options.dose import DoseOptions
from cbct_correction.progress import Progress, part_of

_WHOLE_SLICE = 0.8
"""At its ends a cone beam sees less and less. A slice counts while it has this share of the widest field."""


@dataclass(frozen=True, eq=False)
class Fraction:
    placed: PlacedScan
    anatomy: Anatomy
    structures: list[Structure]
    gy: np.ndarray | None
    """On the grid of the planned dose."""
    histograms: dict[str, Histograms]
    result: FractionResult

    @classmethod
    def of(
        cls, task: ScanTask, placed: PlacedScan, baseline: Baseline, options: DoseOptions, progress: Progress
    ) -> Self:
        calculation, planned = baseline.calculation, baseline.planned
        progress(0, "Carrying the contours over")
        carried = carry_contours(
            baseline.structures, calculation.ct.scan, placed.scan, placed.measured, options.targets
        )
        today, gy, passed, borrowed_percent = calculation.anatomy(placed.scan), None, None, None
        borrowed = averaged(placed.borrowed & today.body, placed.scan.grid, today.grid)
        if planned and not baseline.result["refused"]:
            engine = calculation.dose(today, progress=part_of(progress, 0.3, 0.8))
            gy = planned.today(engine)
            progress(0.8, "Comparing the doses")
            tissue = today.inside(planned.grid) & calculation.ct.inside(planned.grid)
            criteria = (options.gamma_percent, options.gamma_mm)
            passed = gamma.pass_rate(planned.gy, gy, tissue, planned.grid.spacing_mm, *criteria)
            irradiated = engine > gamma.CUTOFF * planned.engine.max()
            borrowed_percent = round(
                100 * float(borrowed[irradiated].sum() / max(today.filled[irradiated].sum(), 1)), 1
            )

        results, histograms = _structure_results(carried, baseline, today, gy, Cautions(today, borrowed))
        result = FractionResult(
            date=task.scan.date,
            folder=task.name,
            placed_by=task.placed_by,
            structures=results,
            gamma=None if passed is None else round(passed, 1),
            body_change_percent=_body_change_percent(calculation.ct, today, placed.measured),
            depths_mm=calculation.depths(today),
            borrowed_percent=borrowed_percent,
            notes=placed.notes + [gamma.MISSING_NOTE] * (gy is not None and not gamma.available()),
        )
        return cls(placed, today, [one.structure for one in carried], gy, histograms, result)


def _structure_results(
    carried: list[CarriedStructure], baseline: Baseline, today: Anatomy, gy: np.ndarray | None, cautions: Cautions
) -> tuple[dict[str, StructureResult], dict[str, Histograms]]:
    results, histograms, planned = {}, {}, baseline.planned
    for one in carried:
        structure = one.structure
        if before := baseline.samples.get(structure.name):
            now = SampledStructure.of(structure, today)
            planned_figures, planned_curve = before.in_dose(planned.gy, planned.grid) if planned else (None, None)
            figures, curve = now.in_dose(gy, planned.grid) if planned and gy is not None else (None, None)
            histograms[structure.name] = Histograms(planned=planned_curve, today=curve)
            results[structure.name] = StructureResult(
                kind=structure.kind,
                colour="#{:02x}{:02x}{:02x}".format(*structure.colour),
                carried=one.how,
                planned=planned_figures,
                today=figures,
                planned_ml=before.volume_ml,
                today_ml=now.volume_ml,
                cautions=[one.doubt.rstrip(".")] * bool(one.doubt) + cautions.of(now.points_mm, structure.kind),
            )
    return results, histograms


def _body_change_percent(ct: Anatomy, today: Anatomy, measured: np.ndarray) -> float:
    """In the slices that the scan saw, since the others are the planning CT's."""
    seen, before, now = (np.count_nonzero(mask, axis=(1, 2)) for mask in (measured, ct.body, today.body))
    slices = (seen >= _WHOLE_SLICE * seen.max()) & (before > 0) & (now > 0)
    return round(100 * float(now[slices].sum() / max(before[slices].sum(), 1) - 1), 1)
