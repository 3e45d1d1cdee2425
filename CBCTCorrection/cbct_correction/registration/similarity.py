"""Rigid matching by the normalised cross-correlation of local contrast, which shading does not change."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from cbct_correction.image.filters import eroded, interpolated, smoothed
from cbct_correction.image.grid import VoxelGrid, affine, bounding_box, resample, transformed
from cbct_correction.image.masks import tissue_density
from cbct_correction.image.points import values_at
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import to_density
from cbct_correction.registration.coarse_pair import shrunk, under_skin

COARSE_MM = 6.0
_MIN_POINTS = 6
_FAT_CONTRAST = 0.08
"""Stronger edges count no more than one between fat and muscle, or bowel gas would decide."""
_BODY_WEIGHT = 0.15
"""Draws body onto body, which is all there is to go by in a uniform phantom."""
_LEVER_MM = 100.0
"""Rotations are optimised as the movement at this radius, which puts them on the scale of shifts."""


class LocalContrast:
    """How much denser each coarse voxel is than its surroundings, from -1 to 1.

    It is known only `inside` the skin, because a CBCT's edge may be skin or the end of its field.
    """

    def __init__(self, scan: Scan, step_mm: float) -> None:
        if (content := scan.hu[:, ::4, ::4] > -800).any():
            corners = scan.grid.cropped(np.s_[:, ::4, ::4]).cropped(bounding_box(content)).corners()
            scan = scan.around(corners, 3 * step_mm)
        coarse = shrunk(scan, step_mm, 0.42 * step_mm)
        self.grid, self.density = coarse.grid, to_density(coarse.hu) / tissue_density(coarse.hu)
        self.inside = eroded(under_skin(self.density, self.grid), (1, 0, 0))
        log = np.log(np.maximum(self.density, 0.35))
        self.values = (np.tanh((log - smoothed(log, self.inside, 2.0)) / _FAT_CONTRAST) + _BODY_WEIGHT) * self.inside

    def at(self, positions: np.ndarray) -> np.ndarray:
        return values_at(self.values, self.grid, positions)


class RigidMatch:
    """Two scans, compared at random `points` of the first. A pose is a matrix from its positions to the reference's."""

    def __init__(self, scan: Scan, reference: Scan, step_mm: float, points: int) -> None:
        self.scan, self.reference, self._step_mm = scan, reference, step_mm
        random = np.random.default_rng(0)
        self._own, self._other = own, _ = LocalContrast(scan, step_mm), LocalContrast(reference, step_mm)
        chosen = random.permutation(np.flatnonzero(own.inside))[:points]
        indices = np.column_stack(np.unravel_index(chosen, own.grid.shape))
        self.points = own.grid.positions(indices)
        self.values, self.in_tissue = own.values.take(chosen), own.density.take(chosen) > 0.7
        # Off the voxel centres, or interpolation would favour some fractions of a voxel over others.
        self._probes = own.grid.positions(indices + random.uniform(-0.5, 0.5, indices.shape))
        self._target = _unit(own.at(self._probes))

    def reference_density(self, pose: np.ndarray) -> np.ndarray:
        """At `points`; NaN beyond the reference."""
        indices = self._other.grid.indices(transformed(pose, self.points)).T
        return ndimage.map_coordinates(self._other.density, indices, order=0, mode="grid-constant", cval=np.nan)

    def fit(self, pose: np.ndarray) -> float:
        """The normalised cross-correlation that the search maximises, 1 at best."""
        return float(self._target @ _unit(self._other.at(transformed(pose, self._probes))))

    def likeness(self, pose: np.ndarray) -> float:
        """Pearson's correlation of the structure inside the body, where the reference reaches."""
        if not (shared := np.isfinite(self.reference_density(pose))).any():
            return 0.0
        own, seen = self.values[shared], self._other.at(transformed(pose, self.points[shared]))
        return float(_unit(own - own.mean()) @ _unit(seen - seen.mean()))

    def refine(self, pose: np.ndarray) -> np.ndarray:
        """The nearest best fit, by L-BFGS on three rotations and three shifts."""
        if len(self.points) < _MIN_POINTS:
            return pose
        centre = self._probes.mean(0)
        arms, units = self._probes - centre, self._step_mm * np.repeat([1 / _LEVER_MM, 1], 3)
        to_indices = (np.linalg.inv(self._other.grid.to_world) @ pose)[[2, 1, 0]]

        def motion(change: np.ndarray) -> np.ndarray:
            turn, shift = np.split(change * units, 2)
            return _turn_about(centre, Rotation.from_rotvec(turn).as_matrix(), shift)

        def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
            moved = motion(change)
            seen, slopes = interpolated(self._other.values, transformed(to_indices @ moved, self._probes))
            norm = np.linalg.norm(seen) + 1e-6
            fit = self._target @ seen / norm
            # The slope of a rigid motion is the force on the points, and its torque.
            forces = slopes @ to_indices[:, :3] * ((self._target - fit * seen / norm) / norm)[:, None]
            moments = moved[:3, :3] @ (arms.T @ forces)
            return -fit, -np.concatenate([(moments - moments.T)[(1, 2, 0), (2, 0, 1)], forces.sum(0)]) * units

        limits = {"maxfun": 60, "maxls": 6, "ftol": 1e-6}
        return pose @ motion(minimize(cost, np.zeros(6), jac=True, method="L-BFGS-B", options=limits).x)

    def best_fits(self, candidates: int, turns: Sequence[np.ndarray] = (np.eye(3),)) -> list[np.ndarray]:
        """The distinct fits from the present pose and from the most promising shifts after `turns`, best first."""
        if len(self.points) < _MIN_POINTS:
            return [np.eye(4)]
        distinct: list[np.ndarray] = []
        for pose in sorted(map(self.refine, [np.eye(4), *self._starts(candidates, turns)]), key=self.fit, reverse=True):
            if all(mean_offset_mm(pose, other, self.points) > self._step_mm / 2 for other in distinct):
                distinct.append(pose)
        return distinct

    def _starts(self, count: int, turns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Tries every shift at once, by correlation through the Fourier transform (Lewis 1995)."""
        own, other = self._own, self._other
        corners = other.grid.indices(own.grid.corners())
        size, first = np.ptp(corners, axis=0).round().astype(int), corners.min(0) + 0.5
        aligned = VoxelGrid(tuple(size), other.grid.to_world @ affine(np.eye(3), first[::-1]))
        shape = [fft.next_fast_len(int(length), real=True) for length in size + other.grid.shape]

        def correlate(spectrum: np.ndarray, values: np.ndarray) -> np.ndarray:
            return fft.irfftn(spectrum * fft.rfftn(values.astype(np.float32), shape).conj(), shape)

        spectrum = fft.rfftn(other.values, shape)
        energy = correlate(fft.rfftn(other.values**2, shape), resample(own.inside, own.grid, aligned))
        scale, found = np.sqrt(np.maximum(energy, 0.05 * energy.max() + 1e-6)), []
        for axes in turns:
            turn = _turn_about(own.grid.corners().mean(0), axes)
            turned = np.nan_to_num(resample(own.values, own.grid.moved(turn), aligned))
            score = correlate(spectrum, turned / (np.linalg.norm(turned) + 1e-6)) / scale
            for _ in range(min(count, 3)):
                peak = np.array(np.unravel_index(score.argmax(), shape))
                place = other.grid.positions(np.where(peak < other.grid.shape, peak, peak - shape))
                found.append((score[tuple(peak)], affine(np.eye(3), place - aligned.to_world[:3, 3]) @ turn))
                score[np.ix_(*((at + np.arange(-3, 4)) % end for at, end in zip(peak, shape, strict=True)))] = -np.inf
        return [pose for _, pose in sorted(found, key=lambda start: -start[0])[:count]]


def mean_offset_mm(first: np.ndarray, second: np.ndarray, points: np.ndarray) -> float:
    """How far apart two matrices put `points`."""
    return float(np.linalg.norm(transformed(first - second, points), axis=1).mean())


def _turn_about(centre: np.ndarray, axes: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
    return affine(axes, centre - axes @ centre + shift)


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values) + 1e-6)
