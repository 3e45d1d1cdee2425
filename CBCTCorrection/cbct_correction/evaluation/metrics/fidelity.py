"""What a correction did to the scan's own anatomy: its structure, its outline and its gas. Needs no reference.

The method is this project's. Structure is compared in bands of the logarithm of density, and gas and skin are found
relative to the tissue nearby, so that removing shading changes none of the figures.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Limit, Row
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.values import NotMeasurable, Value
from cbct_correction.image.filters import eroded, in_plane, opened, running, smoothed
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.masks import GAS_LEVEL, body_mask, relative_density
from cbct_correction.image.units import to_density

_SLICES = 12
_MARGIN = 0.12
"""Around `GAS_LEVEL`. Voxels this close to it could fall on either side by chance, and count as unchanged."""
_LEVELS = (0.1, GAS_LEVEL - _MARGIN, GAS_LEVEL, GAS_LEVEL + _MARGIN)
_LIT, _UNSURE, _NOT_GAS, _SOLID = 1, 2, 3, 4
"""How many of `_LEVELS` a voxel's relative density exceeds."""
_RIM_MM = 10
"""Near the outline a mean has neighbours on one side only, which turns any slope of the shading into structure."""
_SEAM_MM = 10
"""The band inside the field in which an extended result passes from the scan to the planning CT."""
_EDGE_CONTRAST = 0.6
"""Skin against air has about 0.8, and a rib or a fascia under a dark rim about 0.4."""


def rows(inputs: MetricInputs) -> Iterator[Row]:
    if len(inputs.study.scans) < 2:
        return
    found, allowed = inputs.study.once(_fidelities), inputs.tolerances
    for key, name, unit, digits, limit in (
        ("detail", "Fine structure kept", "", 2, Limit(1 - allowed.max_detail_change, 1 + allowed.max_detail_change)),
        ("anatomy", "Correlation of anatomy", "", 2, Limit(low=allowed.min_anatomy)),
        ("outline_shift_mm", "Outline shift", "mm", 1, Limit(high=allowed.max_outline_shift_mm)),
        ("gas_shift_mm", "Gas shift", "mm", 1, Limit(high=allowed.max_gas_shift_mm)),
        ("gas_erased_ml", "Gas erased", "ml", 1, None),
        ("gas_invented_ml", "Gas invented", "ml", 1, None),
    ):
        yield Row("Against the input CBCT", name, (key,), [None, *(one[key] for one in found)], unit, digits, limit)


def _fidelities(study: Study) -> list[dict[str, Value]]:
    features = (AnatomyFeatures(hu, study.grid.spacing_mm) for hu in study.volumes)
    own = next(features)
    return [own.kept_in(other, study.field, extended=n in study.guided) for n, other in enumerate(features, 1)]


class AnatomyFeatures:
    """The features of one volume that a correction must keep."""

    def __init__(self, hu: np.ndarray, spacing_mm: np.ndarray) -> None:
        self._hu, self._spacing_mm = hu, spacing_mm
        self._level = _levels(relative_density(hu, spacing_mm))
        self.body = body_mask(self._level >= _NOT_GAS, spacing_mm)
        # Specks of noise and thin streaks are not pockets.
        self._gas = opened(self.body & (self._level < _UNSURE), in_plane(1.5, spacing_mm))

    def kept_in(self, other: "AnatomyFeatures", field: np.ndarray, extended: bool = False) -> dict[str, Value]:
        """How `other` differs inside the `field` of view. If it may be `extended`, the seam is left out."""
        voxel_ml = float(self._spacing_mm.prod()) / 1000
        judged = _clear_of_seam(field, self._spacing_mm) if extended else np.broadcast_to(True, field.shape)
        figures = self.structure_kept(other._hu, field & judged)
        figures["outline_shift_mm"] = self._outline_shift(other, judged)
        erased, invented = self._filled_in(other, field & judged), other._filled_in(self, field & judged)
        gas_shift: Value = NotMeasurable("no gas pocket")
        if ((self._gas | other._gas) & field).any():
            sides = ((erased, other), (invented, self))
            shifts = [self._distances(gas, _edge(one._level < _SOLID)) for gas, one in sides]
            gas_shift = float(np.concatenate(shifts).max(initial=0))
        return figures | {
            "gas_shift_mm": gas_shift,
            "gas_erased_ml": float(np.count_nonzero(erased) * voxel_ml),
            "gas_invented_ml": float(np.count_nonzero(invented) * voxel_ml),
        }

    def _filled_in(self, other: "AnatomyFeatures", field: np.ndarray) -> np.ndarray:
        """The gas that is tissue in `other`, by more than the gain between the two in the tissue beside it explains."""
        filled = self._gas & (other._level == _SOLID) & field
        if not filled.any():
            return filled
        box = bounding_box(filled, 12)
        own, others = (np.maximum(to_density(one._hu[box]), 0.01) for one in (self, other))
        log_gain, tissue = np.log(others / own), np.minimum(self._level[box], other._level[box]) == _SOLID
        beside = smoothed(log_gain, tissue, np.array([0, *(4 / self._spacing_mm[1:])]))
        filled[box] &= log_gain - beside > np.log((GAS_LEVEL + _MARGIN) / (GAS_LEVEL - _MARGIN))
        return filled

    def structure_kept(self, other_hu: np.ndarray, field: np.ndarray) -> dict[str, Value]:
        tissue = self.body & field & eroded(self._level >= _NOT_GAS, in_plane(2, self._spacing_mm))
        filled = np.flatnonzero(tissue.any((1, 2)))
        if not filled.size:
            return dict.fromkeys(("detail", "anatomy"), NotMeasurable("no tissue in the scan"))
        slices = np.unique(filled[((np.arange(_SLICES) + 0.5) / _SLICES * len(filled)).astype(int)])
        _, down, across = bounding_box(self.body[slices], 1)
        chosen: Any = (slices, down, across)
        fine, coarse = self._bands(self._hu[chosen], tissue[chosen])
        other_fine, other_coarse = self._bands(other_hu[chosen], tissue[chosen])
        inner = eroded((self.body & field)[chosen], in_plane(_RIM_MM, self._spacing_mm))[tissue[chosen]]
        if inner.any():
            coarse, other_coarse = coarse[inner], other_coarse[inner]
        if min(fine.std(), coarse.std()) < 1e-5:
            return dict.fromkeys(("detail", "anatomy"), NotMeasurable("the scan has no structure"))
        correlation = np.corrcoef(coarse, other_coarse)[0, 1] if other_coarse.std() > 1e-5 else 0
        return {"detail": float(other_fine @ fine / (fine @ fine)), "anatomy": float(correlation)}

    def _bands(self, hu: np.ndarray, tissue: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Structure of 1 to 4 mm and of 4 to 10 mm, in the logarithm, where a smooth gain is a smooth offset."""
        log = np.log(np.maximum(to_density(hu), 0.1))
        per_mm = np.array([0, *(1 / self._spacing_mm[1:])])
        fine, middle, coarse = (smoothed(log, tissue, mm * per_mm)[tissue].astype(float) for mm in (1, 4, 10))
        return fine - middle, middle - coarse

    def _outline_shift(self, other: "AnatomyFeatures", judged: np.ndarray) -> Value:
        """The 95th percentile of the distance between the outlines. Tissue that fades out under a dark rim has none."""
        own, others = (_edge(one.body, along_z=0) & one._steps & judged for one in (self, other))
        if not own.any():
            return NotMeasurable("the scan has no outline")
        shifts = []
        for source, target in ((own, other._outline_may_lie()), (others, self._outline_may_lie())):
            apart = self._distances(source & ~target, target)
            shifts.append(np.percentile(np.pad(apart, (0, max(int(np.count_nonzero(source)), 1) - len(apart))), 95))
        return float(max(shifts))

    def _outline_may_lie(self) -> np.ndarray:
        unsure = (self._level >= _UNSURE) & (self._level < _SOLID)
        return _edge(self.body, along_z=0) | unsure | (self._steps & ~self.body & (self._level >= _LIT))

    @cached_property
    def _steps(self) -> np.ndarray:
        """Where the density falls by a large share within a few millimetres, which no smooth gain changes."""
        radii = in_plane(2.5, self._spacing_mm)
        steps = np.empty(self._hu.shape, bool)
        for hu, step in zip(self._hu, steps, strict=True):
            high = low = np.pad(to_density(hu.astype(np.float32)), [(radius, radius) for radius in radii[1:]], "edge")
            for axis, radius in enumerate(radii[1:]):
                high = running(np.maximum, high, 2 * radius + 1, axis)
                low = running(np.minimum, low, 2 * radius + 1, axis)
            step[:] = high - low > _EDGE_CONTRAST * (high + 0.1)
        return steps

    def _distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """From each voxel of `source` to the nearest of `target`, or across the volume if that has none."""
        if not source.any():
            return np.zeros(0)
        sources, targets = (
            np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)) * self._spacing_mm
            for mask in (source, target)
        )
        distances = KDTree(targets, balanced_tree=False, compact_nodes=False).query(sources)[0]
        return np.minimum(distances, np.linalg.norm(source.shape * self._spacing_mm))


def _levels(relative: np.ndarray) -> np.ndarray:
    levels = np.zeros(relative.shape, np.uint8)
    for level in _LEVELS:
        levels += relative > level
    return levels


def _clear_of_seam(field: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The part of the field that lies `_SEAM_MM` inside its rim, and as far from where the cone starts to narrow it."""
    areas = field.sum((1, 2))
    whole = areas >= 0.9 * np.median(areas[areas > 0]) if areas.any() else areas > 0
    reach = min(round(_SEAM_MM / spacing_mm[0]), int(whole.sum()) // 3)
    slices = eroded(np.pad(whole, 1), [reach])[1:-1]
    return slices[:, None, None] & eroded(np.logical_or.reduce(field)[None], in_plane(_SEAM_MM, spacing_mm))


def _edge(mask: np.ndarray, along_z: int = 1) -> np.ndarray:
    return mask & ~eroded(mask, (along_z, 1, 1))
