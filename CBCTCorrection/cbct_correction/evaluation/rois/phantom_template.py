"""Makes a template of a clinic's own density phantom from its CT."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.phantom import locate_phantom, phantom_axis
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rois.statistics import roi_statistics
from cbct_correction.image.grid import affine
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.scan import Scan

_LEAST_CONTRAST_HU = 20
_DIAMETERS_MM = (8, 50)
_LEAST_ROUNDNESS = 0.7
_ROI_SHARE = 0.55
"""Of an insert's diameter, so that a cube's corners stay clear of its blurred edge."""
_BLUR_MM, _RIM_MM, _SLAB_MM = 1.0, 4.0, 8.0
_MAX_TRIES = 80


def phantom_template(ct: Scan, rois: Sequence[Roi] = ()) -> list[Roi]:
    """ROIs that expect the means of `ct`, placed from the phantom's axis: a template with the anchor "phantom".

    Without `rois`, it takes the round inserts that stand out from the phantom's body, and one ROI in that body.
    """
    if not all(roi.is_box for roi in rois):
        raise CBCTError("A phantom's template is made of points or boxes, and not of segments.")
    valued = []
    for roi in rois or _find_inserts(ct):
        if not isinstance(mean := roi_statistics(roi, ct, np.broadcast_to(True, ct.hu.shape)).mean, float):
            raise CBCTError(f"'{roi.name}' is {mean}.")
        valued.append(replace(roi, expected_hu=round(mean, 1) if roi.expected_hu is None else roi.expected_hu))
    centres, tilt = phantom_axis(ct)
    along = tilt[:, 2]
    height_mm = np.median([(roi.grid.to_world[:3, 3] - centres[0]) @ along for roi in valued])
    anchored = [roi.moved(np.linalg.inv(affine(tilt, centres[0] + height_mm * along))) for roi in valued]
    locate_phantom(anchored, ct)  # A template that cannot be found in its own CT is of no use.
    return anchored


def _find_inserts(ct: Scan) -> list[Roi]:
    """In the middle of the slices where the phantom is least uniform."""
    spacing_mm, body = ct.grid.spacing_mm, body_mask(ct.hu > SKIN_HU, ct.grid.spacing_mm)
    areas = body.sum((1, 2))
    whole = np.flatnonzero(areas > 0.8 * areas.max())
    if not whole.size:
        raise CBCTError("The CT holds no phantom.")
    spreads = np.array([ct.hu[k][ndimage.binary_erosion(body[k], iterations=3)].std() for k in whole])
    with_inserts = whole[spreads > 0.8 * spreads.max()]
    k, reach = with_inserts[len(with_inserts) // 2], int(_SLAB_MM / 2 / spacing_mm[0])
    plane = ndimage.gaussian_filter(ct.hu[max(k - reach, 0) : k + reach + 1].mean(0), _BLUR_MM / spacing_mm[1:])
    free = ndimage.distance_transform_edt(body[k], spacing_mm[1:]) > _RIM_MM
    discs = sorted(_discs(plane - np.median(plane[free]), free, spacing_mm[1:]))
    if len(discs) < 3:
        raise CBCTError(f"Only {len(discs)} round inserts were found in the phantom. Place an ROI in each insert.")
    places = {f"Insert {n}": disc[1:] for n, disc in enumerate(discs, 1)}
    clear_mm = ndimage.distance_transform_edt(free, spacing_mm[1:])
    places["Background"] = (*np.argwhere(clear_mm == clear_mm.max())[0], min(2 * clear_mm.max(), 25))
    return [
        Roi.box(name, ct.grid.positions(np.array([k, j, i])), np.round([_ROI_SHARE * mm] * 2 + [_SLAB_MM], 1))
        for name, (j, i, mm) in places.items()
    ]


def _discs(contrast: np.ndarray, free: np.ndarray, pixel_mm: np.ndarray) -> Iterator[tuple[float, ...]]:
    """The contrast, row, column and diameter of each round patch at half its peak. What it examines leaves `free`."""
    for _ in range(_MAX_TRIES):
        peak = np.unravel_index(np.abs(contrast * free).argmax(), contrast.shape)
        if not free[peak] or abs(contrast[peak]) < _LEAST_CONTRAST_HU:
            return
        parts, _ = ndimage.label(free & (contrast / contrast[peak] > 0.5))
        patch = parts == parts[peak]
        pixels = np.argwhere(patch)
        diameter_mm = 2 * np.sqrt(len(pixels) * pixel_mm.prod() / np.pi)
        widest_mm = 2 * np.linalg.norm((pixels - pixels.mean(0)) * pixel_mm, axis=1).max()
        if _DIAMETERS_MM[0] < diameter_mm < _DIAMETERS_MM[1] and diameter_mm**2 > _LEAST_ROUNDNESS * widest_mm**2:
            yield float(contrast[patch].mean()), *pixels.mean(0), diameter_mm
        free &= ~ndimage.binary_dilation(patch, iterations=int(np.ceil(_RIM_MM / pixel_mm.min())))
