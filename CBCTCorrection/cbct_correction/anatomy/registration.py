"""Rigid registration of a CT to a CBCT, by the correlation of local contrast, which shading does not change."""

import numpy as np
from scipy import fft, ndimage
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from cbct_correction.anatomy.filters import dilated, eroded, smoothed
from cbct_correction.anatomy.lattice import Lattice, Scan, affine, bounding_box, resample, transformed
from cbct_correction.anatomy.masks import body_mask, convex_slices, tissue_density
from cbct_correction.units import to_density

COARSE_MM = 6.0
_FINE_MM = 2.5
_FAT_CONTRAST = 0.08
"""Stronger edges count no more than one between fat and muscle, or bowel gas would decide."""
_BODY_WEIGHT = 0.15
"""Draws body onto body, which is all there is to go by in a uniform phantom."""
_LEVER_MM = 100.0
"""Rotations are optimised as the movement at this radius, which puts them on the scale of shifts."""


def register_rigid(scan: Scan, reference: Scan) -> np.ndarray:
    """The matrix that moves `reference` onto `scan`, from any shift and up to about 15 degrees.

    It is the best fit found, which may be a bad one: pass the moved reference to `check_alignment`.
    """
    start = Match(scan, reference, COARSE_MM, points=4000).search(candidates=6)
    return np.linalg.inv(Match(scan, reference, _FINE_MM, points=40_000).refine(start))


class Match:
    """Two scans at one resolution. A pose is a matrix from the scan's positions to the reference's."""

    def __init__(self, scan: Scan, reference: Scan, step_mm: float, points: int) -> None:
        self._step_mm = step_mm
        density, self._lattice = _coarse(scan, step_mm)
        self._contrast, self._used = _contrast(density, step_mm)
        indices = np.random.default_rng(0).permutation(np.argwhere(self._used))[:points]
        self.points = self._lattice.positions(indices)
        self.values = self._contrast[tuple(indices.T)]
        self.in_tissue = density[tuple(indices.T)] > 0.7
        self._reference_density, self._reference_lattice = _coarse(reference, step_mm)
        self._reference_contrast, _ = _contrast(self._reference_density, step_mm)

    def reference_density(self, pose: np.ndarray) -> np.ndarray:
        """At `points`; NaN beyond the reference."""
        return self._sample(self._reference_density, pose, order=0, mode="grid-constant", cval=np.nan)

    def fit(self, pose: np.ndarray) -> float:
        """What the search maximises, 1 at best."""
        return float(_unit(self.values) @ _unit(self._seen(pose)))

    def likeness(self, pose: np.ndarray) -> float:
        """Pearson's correlation of the structure inside the body, where the reference reaches."""
        shared = np.isfinite(self.reference_density(pose))
        if not shared.any():
            return 0.0
        own, seen = (_unit(part - part.mean()) for part in (self.values[shared], self._seen(pose)[shared]))
        return float(own @ seen)

    def refine(self, pose: np.ndarray) -> np.ndarray:
        """The nearest best fit."""
        if len(self.points) < 6:
            return pose
        centre, target = self.points.mean(0), _unit(self.values)

        def changed(change: np.ndarray) -> np.ndarray:
            turn = Rotation.from_rotvec(change[:3] / _LEVER_MM).as_matrix()
            return pose @ affine(turn, centre - turn @ centre + change[3:])

        def residual(change: np.ndarray) -> np.ndarray:
            return _unit(self._seen(changed(change))) - target

        def slopes(change: np.ndarray) -> np.ndarray:
            step = self._step_mm / 4  # a small one would see only the facets of linear interpolation
            return np.array([residual(change + way) - residual(change - way) for way in step * np.eye(6)]).T / 2 / step

        fit = least_squares(residual, np.zeros(6), slopes, x_scale=self._step_mm, ftol=1e-4, max_nfev=25)
        return changed(fit.x)

    def search(self, candidates: int) -> np.ndarray:
        """The best fit from the present pose and from the most promising of all shifts."""
        return max(map(self.refine, [np.eye(4), *self._best_shifts(candidates)]), key=self.fit)

    def _best_shifts(self, count: int) -> list[np.ndarray]:
        reach = np.array(self._reference_contrast.shape)
        shape = [fft.next_fast_len(int(size), real=True) for size in reach + self._used.shape]

        def correlate(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
            return fft.irfftn(fft.rfftn(moving, shape) * fft.rfftn(fixed.astype(np.float32), shape).conj(), shape)

        energy = correlate(self._reference_contrast**2, self._used)
        score = correlate(self._reference_contrast, self._contrast)
        score /= np.sqrt(np.maximum(energy, 0.05 * energy.max() + 1e-6))
        poses = []
        for _ in range(count):
            peak = np.array(np.unravel_index(score.argmax(), shape))
            score[np.ix_(*((at + np.arange(-3, 4)) % size for at, size in zip(peak, shape, strict=True)))] = -np.inf
            place = self._reference_lattice.positions(np.where(peak < reach, peak, peak - shape))
            poses.append(affine(np.eye(3), place - self._lattice.to_world[:3, 3]))
        return poses

    def _seen(self, pose: np.ndarray) -> np.ndarray:
        return self._sample(self._reference_contrast, pose, order=1, mode="nearest")

    def _sample(self, volume: np.ndarray, pose: np.ndarray, **how: object) -> np.ndarray:
        indices = self._reference_lattice.indices(transformed(pose, self.points))
        return ndimage.map_coordinates(volume, indices.T, **how)


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values) + 1e-6)


def _coarse(scan: Scan, step_mm: float) -> tuple[np.ndarray, Lattice]:
    """Density over that of typical tissue, on cubic voxels along the patient's axes, cropped to what is there."""
    box = tuple(slice(None, None, max(1, int(step_mm / 2.5 / own_mm))) for own_mm in scan.lattice.spacing_mm)
    hu, lattice = scan.hu[box], scan.lattice.cropped(box)
    if (content := hu > -800).any():
        box = bounding_box(content, margin=8)
        hu, lattice = hu[box], lattice.cropped(box)
    hu = ndimage.gaussian_filter(hu, 0.4 * step_mm / lattice.spacing_mm, truncate=2)
    low, high = lattice.corners().min(0), lattice.corners().max(0)
    counts = np.maximum((high - low) // step_mm, 1).astype(int)
    coarse = Lattice(tuple(counts[::-1]), affine(step_mm * np.eye(3), (low + high - step_mm * (counts - 1)) / 2))
    return to_density(resample(hu, lattice, coarse)) / tissue_density(hu), coarse


def _contrast(density: np.ndarray, step_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Local contrast, and where it is known: under the skin, as a CBCT's edge may be skin or the end of its field."""
    solid = density > 0.5
    body = body_mask(solid, np.full(3, step_mm))
    cut_lung = convex_slices(body) & (density > 0.08) & ~dilated(solid, (0, 1, 1))
    inside = eroded(body | dilated(cut_lung, (0, 1, 1)), (1, 1, 1)) & np.isfinite(density)
    log = np.log(np.fmax(density, 0.35))
    return (np.tanh((log - smoothed(log, inside, 2.0)) / _FAT_CONTRAST) + _BODY_WEIGHT) * inside, inside
