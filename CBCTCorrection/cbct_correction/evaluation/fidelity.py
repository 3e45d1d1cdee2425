"""What a correction did to the scan's own anatomy. Needs no reference, and shading does not affect it."""

import numpy as np
from scipy.spatial import KDTree

from cbct_correction.anatomy.filters import dilated, eroded, in_plane, smoothed
from cbct_correction.anatomy.masks import GAS_LEVEL, body_mask, relative_density
from cbct_correction.evaluation.values import NotMeasurable, Value
from cbct_correction.units import to_density

_SLICES = 12
_MARGIN = 0.12
"""Around `GAS_LEVEL`. Voxels this close to it could fall on either side by chance, and count as unchanged."""


class Anatomy:
    """The features of one volume that a correction must keep."""

    def __init__(self, hu: np.ndarray, spacing_mm: np.ndarray) -> None:
        self._hu, self._spacing_mm = hu, spacing_mm
        relative = relative_density(hu, spacing_mm)
        self.body = body_mask(relative > GAS_LEVEL, spacing_mm)
        self._solid = relative > GAS_LEVEL + _MARGIN
        self._unsure = (relative > GAS_LEVEL - _MARGIN) & ~self._solid
        self._not_gas = relative > GAS_LEVEL
        # Specks of noise and thin streaks are not pockets.
        radii = in_plane(1.5, spacing_mm)
        self._gas = dilated(eroded(self.body & (relative < GAS_LEVEL - _MARGIN), radii), radii)

    def kept_in(self, other: "Anatomy", field: np.ndarray) -> dict[str, Value]:
        """How `other` differs inside the `field` of view."""
        voxel_ml = float(self._spacing_mm.prod()) / 1000
        erased, invented = self._gas & other._solid & field, other._gas & self._solid & field
        gas_shift: Value = NotMeasurable("no gas pocket")
        if ((self._gas | other._gas) & field).any():
            shifts = [self._distances(erased, _edge(~other._solid)), self._distances(invented, _edge(~self._solid))]
            gas_shift = float(np.concatenate(shifts).max(initial=0))
        return self._structure_kept(other, field) | {
            "outline_shift_mm": self._outline_shift(other),
            "gas_shift_mm": gas_shift,
            "gas_erased_ml": float(np.count_nonzero(erased) * voxel_ml),
            "gas_invented_ml": float(np.count_nonzero(invented) * voxel_ml),
        }

    def _structure_kept(self, other: "Anatomy", field: np.ndarray) -> dict[str, Value]:
        tissue = self.body & field & eroded(self._not_gas, in_plane(2, self._spacing_mm))
        filled = np.flatnonzero(tissue.any((1, 2)))
        if not filled.size:
            return dict.fromkeys(("detail", "anatomy"), NotMeasurable("no tissue in the scan"))
        chosen = np.unique(filled[((np.arange(_SLICES) + 0.5) / _SLICES * len(filled)).astype(int)])
        (fine, coarse), (other_fine, other_coarse) = (one._bands(chosen, tissue[chosen]) for one in (self, other))
        if min(fine.std(), coarse.std()) < 1e-5:
            return dict.fromkeys(("detail", "anatomy"), NotMeasurable("the scan has no structure"))
        correlation = np.corrcoef(coarse, other_coarse)[0, 1] if other_coarse.std() > 1e-5 else 0
        return {"detail": float(other_fine @ fine / (fine @ fine)), "anatomy": float(correlation)}

    def _bands(self, slices: np.ndarray, tissue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Structure of 1 to 4 mm and of 4 to 10 mm, in the logarithm, where a smooth gain is a smooth offset."""
        log = np.log(np.maximum(to_density(self._hu[slices]), 0.1))
        per_mm = np.array([0, *(1 / self._spacing_mm[1:])])
        fine, middle, coarse = (smoothed(log, tissue, mm * per_mm)[tissue].astype(float) for mm in (1, 4, 10))
        return fine - middle, middle - coarse

    def _outline_shift(self, other: "Anatomy") -> Value:
        own, others = _edge(self.body, along_z=0), _edge(other.body, along_z=0)
        if not own.any():
            return NotMeasurable("the scan has no outline")
        shifts = []
        for source, target in ((own, others | other._unsure), (others, own | self._unsure)):
            apart = self._distances(source & ~target, target)
            shifts.append(np.percentile(np.pad(apart, (0, max(int(np.count_nonzero(source)), 1) - len(apart))), 95))
        return float(max(shifts))

    def _distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """From each voxel of `source` to the nearest of `target`, or across the volume if that has none."""
        if not source.any():
            return np.zeros(0)
        sources, targets = (
            np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)) * self._spacing_mm
            for mask in (source, target)
        )
        distances = KDTree(targets, balanced_tree=False).query(sources)[0]
        return np.minimum(distances, np.linalg.norm(source.shape * self._spacing_mm))


def _edge(mask: np.ndarray, along_z: int = 1) -> np.ndarray:
    return mask & ~eroded(mask, (along_z, 1, 1))
