"""A random forest that predicts the CT from features of the 32 mm patch around each voxel. It lives in memory only."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cbct_correction.comparison.binned import Binned
from cbct_correction.errors import CBCTError
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.filters import smoothed
from cbct_correction.image.grid import VoxelGrid, resample
from cbct_correction.image.masks import mismatched_gas, reached, tissue_density
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_density, to_hu

TREES = 24
PAIR_VOXELS = 20_000

_STEP_MM = 2.5
_HALF_PATCH_MM = 16.0
_TREE_VOXELS = 40_000
_CHUNK_VOXELS = 200_000

Examples = tuple[np.ndarray, np.ndarray]
"""Rows of features, and the density that each should add."""


@dataclass(frozen=True)
class Forest:
    regressor: Any


def fit_forest(pairs: Iterable[tuple[sitk.Image, sitk.Image]], seed: int = 0, trees: int = TREES) -> Forest:
    """Fits a random forest that corrects CBCTs. It needs scikit-learn.

    Args:
        pairs: Aligned (CBCT, CT) images, which are read one pair at a time.
        seed: For the voxels that are drawn, and for the trees.
        trees: How many trees to grow.

    Raises:
        CBCTError: scikit-learn is missing, an image is not in HU, or no pair overlaps.

    Example:
        >>> corrected = apply_forest(fit_forest([(cbct, ct)]), other_cbct)
    """
    return grow_forest((draw_examples(cbct, ct, seed=seed) for cbct, ct in pairs), seed, trees)


def apply_forest(forest: Forest, cbct: sitk.Image) -> sitk.Image:
    """The corrected `cbct`, as int16 HU on its grid. Structure finer than the forest's voxels is the scan's own."""
    patches = _Patches(cbct)
    offset = np.zeros(patches.gain.shape, np.float32)
    voxels = np.flatnonzero(patches.scanned)
    rows = patches.features(voxels)
    for start in range(0, len(voxels), _CHUNK_VOXELS):
        part = slice(start, start + _CHUNK_VOXELS)
        offset.ravel()[voxels[part]] = forest.regressor.predict(rows[part])
    return patches.scan.corrected(patches.gain, offset)


def draw_examples(
    cbct: sitk.Image, ct: sitk.Image, left_out: sitk.Image | None = None, seed: int = 0, count: int = PAIR_VOXELS
) -> Examples:
    """Random voxels of a pair, outside `left_out`. By default that is the gas that only one of the two scans has."""
    patches = _Patches(cbct)
    scan = patches.scan
    hu = Scan.of(ct).on(scan.grid)
    unknown = ~reached(hu)
    hu = np.fmax(hu, AIR_HU)
    if left_out is None:
        unknown |= mismatched_gas(scan.hu, hu, scan.grid.spacing_mm)
    else:
        unknown |= resample(sitk.GetArrayViewFromImage(left_out) > 0, VoxelGrid.of(left_out), scan.grid)
    usable = np.flatnonzero(patches.scanned & (scan.bin(unknown) < 0.25))
    voxels = np.random.default_rng(seed).choice(usable, min(len(usable), count), replace=False)
    return patches.features(voxels), (to_density(scan.bin(hu)) - patches.level).ravel()[voxels]


def grow_forest(examples: Iterable[Examples], seed: int = 0, trees: int = TREES) -> Forest:
    kind, drawn = regressor_class(), list(examples)
    if not (count := sum(len(targets) for _, targets in drawn)):
        raise CBCTError("A random forest needs at least one pair whose CBCT and CT overlap.")
    sizes = {"max_features": 1 / 3, "min_samples_leaf": 5, "max_samples": min(count, _TREE_VOXELS)}
    return Forest(
        kind(trees, **sizes, random_state=seed, n_jobs=-1).fit(*map(np.concatenate, zip(*drawn, strict=True)))
    )


def regressor_class() -> Any:
    try:
        from sklearn.ensemble import RandomForestRegressor
    except ImportError as error:
        raise CBCTError("The random forest needs scikit-learn: pip install 'cbct-correction[scikit-learn]'") from error
    return RandomForestRegressor


class _Patches:
    """Trees cannot extrapolate, so they see the scan divided by the level of the tissue nearby, and add to that."""

    def __init__(self, cbct: sitk.Image) -> None:
        self.scan = scan = Binned(cbct, _STEP_MM)
        self.scanned = scanned_voxels(to_hu(scan.density))
        self._typical = typical = tissue_density(to_hu(scan.density))
        tissue, sigma = scan.density > 0.5 * typical, _HALF_PATCH_MM * 1.5 / scan.spacing_mm
        nearby = smoothed(np.minimum(scan.density, 1.3 * typical), tissue, sigma)
        self.gain = 1 / np.where(nearby > 0.5 * typical, nearby, typical).astype(np.float32)
        self.level = scan.density * self.gain

    def features(self, voxels: np.ndarray) -> np.ndarray:
        columns = [np.broadcast_to(feature, self.level.shape).ravel()[voxels] for feature in self._features()]
        return np.stack(columns, axis=1, dtype=np.float32)

    def _features(self) -> Iterator[np.ndarray]:
        level, spacing_mm = self.level, self.scan.spacing_mm
        yield from (level, self.scan.density, self.gain * self._typical)
        for half_mm in (_HALF_PATCH_MM / 4, _HALF_PATCH_MM / 2, _HALF_PATCH_MM):
            size = (2 * (half_mm / spacing_mm).round().astype(int) + 1).tolist()
            mean = ndimage.uniform_filter(level, size)
            yield from (mean, level - mean)
            yield np.sqrt(np.maximum(ndimage.uniform_filter(level * level, size) - mean * mean, 0))
            yield from (ndimage.minimum_filter(level, size), ndimage.maximum_filter(level, size))
            for axis in (1, 2):  # one side of the patch against the other
                weights = np.zeros(size[axis])
                weights[0] += 1
                weights[-1] -= 1
                yield np.abs(ndimage.correlate1d(mean, weights, axis))
        # Cupping and the bright rim follow the distance from the field's centre.
        y, x = (np.linspace(-1, 1, count) for count in level.shape[1:])
        yield np.hypot(y[:, None], x)
