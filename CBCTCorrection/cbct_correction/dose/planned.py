"""The planned dose, and today's as its change: errors that the engine makes on both images then cancel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.dose.anatomy import SKIN_MM, Anatomy
from cbct_correction.dose.grids import covering, values_within
from cbct_correction.image.grid import VoxelGrid, bounding_box, resample
from cbct_correction.io.dicom.rtplan import TreatmentBeam, TreatmentPlan

_MARGIN_MM = 30.0
_LEAST_SHARE = 0.02
"""Of the highest dose. Slices that get less, and that the RT Dose leaves out, count as not irradiated."""
_HIGH_SHARE = 0.5
_MISSED_SHARE = 0.3
"""With less than this share of their highest dose, the beams do not aim at a place."""
_NOTABLE_ERROR = 0.1


@dataclass(frozen=True, eq=False)
class PlannedDose:
    gy: np.ndarray
    grid: VoxelGrid
    given: np.ndarray
    """Where `gy` is the planning system's. Elsewhere it is the engine's."""
    engine: np.ndarray
    """The engine's own dose on the planning CT, on `engine_grid`."""
    engine_grid: VoxelGrid
    scale: float
    """From the engine's dose to the plan's. It is 0 if the beams cannot have given the planned dose."""
    note: str

    @classmethod
    def from_planning_system(cls, dose: sitk.Image, engine: np.ndarray, ct: Anatomy) -> Self:
        """On the RT Dose's own voxels, of which there are more where it leaves out irradiated tissue."""
        own = VoxelGrid.of(dose)
        lit = (engine > _LEAST_SHARE * engine.max()).any((1, 2), keepdims=True) & (ct.filled > 0)
        margins = np.ceil(_MARGIN_MM / ct.grid.spacing_mm[0]).astype(int)
        z, (_, y, x) = bounding_box(lit)[0], bounding_box(ct.filled > 0, margins)
        wanted = [own.corners(), *[ct.grid.cropped((z, y, x)).corners()] * bool(lit.any())]
        grid = covering(own, np.concatenate(wanted))
        gy = np.full(grid.shape, np.nan, np.float32)
        first = np.rint(grid.indices(own.positions(np.zeros(3)))).astype(int)
        gy[tuple(map(slice, first, first + own.shape))] = sitk.GetArrayViewFromImage(dose)
        skin_mm, calculated = _on(grid, ct.skin_distance_mm, ct.grid), _on(grid, engine, ct.grid)
        # A planning system gives no dose outside its own outline of the body, which may lie a little within ours.
        given = (skin_mm > 0) & np.isfinite(gy) & ((gy > 0) | (skin_mm > SKIN_MM))
        deep = given & (skin_mm > SKIN_MM)
        scale, note = _fitted(gy[deep], calculated[deep], float(calculated.max()))
        return cls(np.where(given, gy, scale * calculated), grid, given, engine, ct.grid, scale, note)

    @classmethod
    def from_engine(cls, engine: np.ndarray, grid: VoxelGrid, scale: float, basis: str) -> Self:
        note = f"The export lacks this plan's whole dose in Gy, so the planned dose is the pencil beam's too, {basis}."
        return cls(scale * engine, grid, np.zeros(engine.shape, bool), engine, grid, scale, note)

    def target_gy(self, targets_mm: Sequence[np.ndarray]) -> float:
        """The highest mean dose of the targets that these points fill, or else the highest dose."""
        means = (values_within(self.gy, self.grid, points).mean() for points in targets_mm)
        return round(float(max(means, default=self.gy.max())), 3)

    def today(self, engine: np.ndarray) -> np.ndarray:
        """From the engine's dose on today's anatomy. Tissue outside the planned body gets the engine's dose alone."""
        now, before = (self.scale * _on(self.grid, one, self.engine_grid) for one in (engine, self.engine))
        return np.where(self.given, self.gy + (now - before), now).clip(min=0)


def scale_to_beam_doses(
    plan: TreatmentPlan,
    dose_of: Callable[[Sequence[TreatmentBeam]], np.ndarray],
    grid: VoxelGrid,
    targets_mm: Sequence[np.ndarray],
) -> tuple[float, str]:
    """The engine's scale where there is no RT Dose, and its basis in words. `targets_mm` are points in each target."""
    whole = dose_of(plan.beams)
    stated = [(beam, *beam.dose_point) for beam in plan.beams if beam.dose_point]
    if len(stated) == len(plan.beams):
        found, aimed = 0.0, True
        for point in {point for _, point, _ in stated}:
            dose = dose_of([beam for beam, at, _ in stated if at == point])
            found += (there := float(values_within(dose, grid, np.array([point]))[0]))
            aimed &= there > _MISSED_SHARE * dose.max()
        if aimed:
            return sum(gy for _, _, gy in stated) / found, "scaled to the beam doses at the plan's reference point"
    places, where = targets_mm or [plan.beams[0].isocentre_mm[None]], "target's median" if targets_mm else "isocentre"
    found = max(float(np.median(values_within(whole, grid, points))) for points in places)
    if all(beam.course_gy for beam in plan.beams) and found > _MISSED_SHARE * whole.max():
        return sum(beam.course_gy for beam in plan.beams) / found, f"with the beam doses' sum as the {where} dose"
    return 1.0, "at 1 cGy/MU, since the plan states no beam doses at a place that its beams reach"


def _fitted(planned: np.ndarray, calculated: np.ndarray, highest: float) -> tuple[float, str]:
    high = planned > _HIGH_SHARE * planned.max(initial=0)
    hottest = planned > 0.8 * planned.max(initial=0)
    if not high.any() or calculated[hottest].mean() <= _MISSED_SHARE * highest:
        return 0.0, ""
    scale = float(planned[high].mean() / calculated[high].mean())
    error = float(abs(scale * calculated[high] - planned[high]).mean() / planned[high].mean())
    note = f"On the planning CT, the pencil beam differs from the planned high dose by {error:.1%} on average."
    return scale, note + " That is far, so take the changes as rough." * (error > _NOTABLE_ERROR)


def _on(grid: VoxelGrid, values: np.ndarray, source: VoxelGrid) -> np.ndarray:
    return np.nan_to_num(resample(values, source, grid))
