"""Places cubes in uniform fat and muscle."""

import numpy as np
from scipy import ndimage

from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.image.filters import eroded
from cbct_correction.image.grid import VoxelGrid, bounding_box
from cbct_correction.image.masks import GAS_LEVEL, relative_density

_RANGES_HU = {"fat": (-160, -50), "muscle": (20, 80)}
_MAX_SD_HU = 40
_PER_TISSUE = 5
_SEARCH_MM = 2.0


def place_rois(
    guide_hu: np.ndarray, scan_hu: np.ndarray, body: np.ndarray, grid: VoxelGrid, size_mm: float
) -> list[Roi]:
    """Up to five cubes a tissue, far apart, where `guide_hu` shows that tissue and both volumes are uniform.

    The volumes and the mask are all on `grid`. Tissue is told by its value, so "muscle" can be liver or spleen.
    """
    box = tuple(slice(None, None, max(1, round(_SEARCH_MM / step_mm))) for step_mm in grid.spacing_mm)
    guide_hu, scan_hu, grid = guide_hu[box], scan_hu[box], grid.cropped(box)
    radii = np.ceil(size_mm / 2 / grid.spacing_mm).astype(int)
    free = body[box] & (relative_density(scan_hu, grid.spacing_mm) > GAS_LEVEL)
    box = bounding_box(free)
    fits, grid = eroded(np.pad(free[box], 1), radii)[1:-1, 1:-1, 1:-1], grid.cropped(box)
    (mean, sd), (_, scan_sd) = (_local_statistics(hu[box].astype(np.float32), radii) for hu in (guide_hu, scan_hu))
    rois = []
    for tissue, (low, high) in _RANGES_HU.items():
        candidates = fits & (mean > low) & (mean < high) & (sd < _MAX_SD_HU)
        if candidates.any():
            roughness = (sd + scan_sd)[candidates]
            order = np.argsort(roughness, kind="stable")[: 1 + len(roughness) // 3]
            centres = _spread(grid.positions(np.argwhere(candidates)[order]), 2 * size_mm)
            rois += [Roi.box(f"{tissue.capitalize()} {n}", centre, size_mm) for n, centre in enumerate(centres, 1)]
    return rois


def _local_statistics(hu: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, square = (ndimage.uniform_filter(values, 2 * radii + 1) for values in (hu, hu * hu))
    return mean, np.sqrt(np.maximum(square - mean * mean, 0))


def _spread(points: np.ndarray, min_gap_mm: float) -> list[np.ndarray]:
    """The first point, then each time the one farthest from those taken."""
    taken: list[np.ndarray] = []
    gaps = np.full(len(points), np.inf)
    while len(taken) < _PER_TISSUE and gaps.max() >= min_gap_mm:
        taken.append(points[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(points - taken[-1], axis=1))
    return taken
