"""How well two scans fit in a pose, by the correlation of local contrast, which shading does not change."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from cbct_correction.image.filters import dilated, eroded, interpolated, smoothed
from cbct_correction.image.grid import VoxelGrid, affine, bounding_box, resample, transformed
from cbct_correction.image.masks import body_mask, convex_slices, tissue_density
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import to_density

COARSE_MM = 6.0
MIN_POINTS = 6
_FAT_CONTRAST = 0.08
"""Stronger edges count no more than one between fat and muscle, or bowel gas would decide."""
_BODY_WEIGHT = 0.15
"""Draws body onto body, which is all there is to go by in a uniform phantom."""
_LEVER_MM = 100.0
"""Rotations are optimised as the movement at this radius, which puts them on the scale of shifts."""


class Match:
    """Two scans at one resolution. A pose is a matrix from the scan's positions to the reference's."""

    def __init__(self, scan: Scan, reference: Scan, step_mm: float, points: int) -> None:
        self._step_mm = step_mm
        density, self._grid = _coarse(scan, step_mm)
        self._contrast, self._used = _contrast(density, step_mm)
        indices = np.random.default_rng(0).permutation(np.argwhere(self._used))[:points]
        self.points = self._grid.positions(indices)
        self.values = self._contrast[tuple(indices.T)]
        self.in_tissue = density[tuple(indices.T)] > 0.7
        # Off the voxel centres, or interpolation would favour some fractions of a voxel over others.
        probes = indices + np.random.default_rng(1).uniform(-0.5, 0.5, indices.shape)
        self._probes = self._grid.positions(probes)
        self._target = _unit(interpolated(self._contrast, probes)[0])
        self._reference_density, self._reference_grid = _coarse(reference, step_mm)
        self._reference_contrast, _ = _contrast(self._reference_density, step_mm)

    def reference_density(self, pose: np.ndarray) -> np.ndarray:
        """At `points`; NaN beyond the reference."""
        indices = self._indices(pose, self.points).T
        return ndimage.map_coordinates(self._reference_density, indices, order=0, mode="grid-constant", cval=np.nan)

    def fit(self, pose: np.ndarray) -> float:
        """What the search maximises, 1 at best."""
        return float(self._target @ _unit(self._seen(pose, self._probes)))

    def likeness(self, pose: np.ndarray) -> float:
        """Pearson's correlation of the structure inside the body, where the reference reaches."""
        shared = np.isfinite(self.reference_density(pose))
        if not shared.any():
            return 0.0
        own, seen = self.values[shared], self._seen(pose, self.points[shared])
        return float(_unit(own - own.mean()) @ _unit(seen - seen.mean()))

    def refine(self, pose: np.ndarray) -> np.ndarray:
        """The nearest best fit."""
        if len(self.points) < MIN_POINTS:
            return pose
        centre = self._probes.mean(0)
        arms, units = self._probes - centre, self._step_mm * np.repeat([1 / _LEVER_MM, 1], 3)

        def motion(change: np.ndarray) -> np.ndarray:
            turn, shift = np.split(change * units, 2)
            axes = Rotation.from_rotvec(turn).as_matrix()
            return affine(axes, centre - axes @ centre + shift)

        def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
            seen, slopes = interpolated(self._reference_contrast, self._indices(pose @ motion(change), self._probes))
            norm = np.linalg.norm(seen) + 1e-6
            fit = self._target @ seen / norm
            # The slope of a rigid motion is the force on the points, and its torque.
            forces = slopes[:, ::-1] @ pose[:3, :3] * ((self._target - fit * seen / norm) / norm)[:, None]
            moments = motion(change)[:3, :3] @ arms.T @ forces
            torque = (moments - moments.T)[(1, 2, 0), (2, 0, 1)]
            return -fit, -np.concatenate([torque, forces.sum(0)]) * units / self._step_mm

        limits = {"maxfun": 60, "maxls": 6, "ftol": 1e-6}
        return pose @ motion(minimize(cost, np.zeros(6), jac=True, method="L-BFGS-B", options=limits).x)

    def search(self, candidates: int) -> np.ndarray:
        """The best fit from the present pose and from the most promising of all shifts."""
        return self.best_fits(candidates, [np.eye(3)])[0]

    def best_fits(self, candidates: int, turns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The distinct fits from the present pose and from the most promising shifts after `turns`, best first."""
        distinct: list[np.ndarray] = []
        for pose in sorted(map(self.refine, [np.eye(4), *self._starts(candidates, turns)]), key=self.fit, reverse=True):
            if all(mean_offset_mm(pose, other, self.points) > self._step_mm / 2 for other in distinct):
                distinct.append(pose)
        return distinct

    def _starts(self, count: int, turns: Sequence[np.ndarray]) -> list[np.ndarray]:
        reach = np.array(self._reference_contrast.shape)
        shape = [fft.next_fast_len(int(size), real=True) for size in reach + self._used.shape]

        def correlate(spectrum: np.ndarray, own: np.ndarray) -> np.ndarray:
            return fft.irfftn(spectrum * fft.rfftn(own.astype(np.float32), shape).conj(), shape)

        spectrum = fft.rfftn(self._reference_contrast, shape)
        energy = correlate(fft.rfftn(self._reference_contrast**2, shape), self._used)
        scale = np.sqrt(np.maximum(energy, 0.05 * energy.max() + 1e-6))
        centre, found = self._grid.corners().mean(0), []
        for axes in turns:
            turn = affine(axes, centre - axes @ centre)
            own = np.nan_to_num(resample(self._contrast, self._grid.moved(turn), self._grid))
            score = correlate(spectrum, own) / scale / (np.linalg.norm(own) + 1e-6)
            for _ in range(min(count, 3)):
                peak = np.array(np.unravel_index(score.argmax(), shape))
                place = self._reference_grid.positions(np.where(peak < reach, peak, peak - shape))
                found.append((score[tuple(peak)], affine(np.eye(3), place - self._grid.to_world[:3, 3]) @ turn))
                score[np.ix_(*((at + np.arange(-3, 4)) % size for at, size in zip(peak, shape, strict=True)))] = -np.inf
        return [pose for _, pose in sorted(found, key=lambda start: -start[0])[:count]]

    def _seen(self, pose: np.ndarray, points: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(self._reference_contrast, self._indices(pose, points).T, order=1, mode="nearest")

    def _indices(self, pose: np.ndarray, points: np.ndarray) -> np.ndarray:
        return transformed((np.linalg.inv(self._reference_grid.to_world) @ pose)[[2, 1, 0]], points)


def mean_offset_mm(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> float:
    """How far apart two matrices put `points`."""
    return float(np.linalg.norm(transformed(first - second, points), axis=1).mean())


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values) + 1e-6)


def _coarse(scan: Scan, step_mm: float) -> tuple[np.ndarray, VoxelGrid]:
    """Density over that of typical tissue, on cubic voxels along the patient's axes, cropped to what is there."""
    box = tuple(slice(None, None, max(1, int(step_mm / 2.5 / own_mm))) for own_mm in scan.grid.spacing_mm)
    hu, grid = scan.hu[box], scan.grid.cropped(box)
    if (content := hu > -800).any():
        box = bounding_box(content, margin=8)
        hu, grid = hu[box], grid.cropped(box)
    hu = ndimage.gaussian_filter(hu, 0.4 * step_mm / grid.spacing_mm, truncate=2)
    low, high = grid.corners().min(0), grid.corners().max(0)
    counts = np.maximum((high - low) // step_mm, 1).astype(int)
    coarse = VoxelGrid(tuple(counts[::-1]), affine(step_mm * np.eye(3), (low + high - step_mm * (counts - 1)) / 2))
    return to_density(resample(hu, grid, coarse)) / tissue_density(hu), coarse


def _contrast(density: np.ndarray, step_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Local contrast, and where it is known: under the skin, as a CBCT's edge may be skin or the end of its field."""
    solid = density > 0.5
    body = body_mask(solid, np.full(3, step_mm))
    cut_lung = convex_slices(body) & (density > 0.08) & ~dilated(solid, (0, 1, 1))
    inside = eroded(body | dilated(cut_lung, (0, 1, 1)), (1, 1, 1)) & np.isfinite(density)
    log = np.log(np.fmax(density, 0.35))
    return (np.tanh((log - smoothed(log, inside, 2.0)) / _FAT_CONTRAST) + _BODY_WEIGHT) * inside, inside
