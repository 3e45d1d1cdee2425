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
"""An ROI's share of its insert's diameter, so that a cube's corners stay clear of its blurred edge."""
_BLUR_MM, _RIM_MM, _SLAB_MM = 1.0, 4.0, 8.0
_MAX_TRIES = 50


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
    """An ROI for each round insert and one for the background, in the middle of the slabs that show most inserts."""
    steps = np.maximum(np.array([_SLAB_MM / 2, _BLUR_MM, _BLUR_MM]) // ct.grid.spacing_mm, 1).astype(int)
    ct = ct.cropped((slice(None), *(slice(None, None, step) for step in steps[1:])))
    pixel_mm, slabs = ct.grid.spacing_mm[1:], []
    for k in range(0, len(ct.hu), steps[0]):
        plane = ct.hu[max(k - steps[0], 0) : k + steps[0] + 1].mean(0)
        body = body_mask(plane[None] > SKIN_HU, ct.grid.spacing_mm)[0]
        if (free := ndimage.distance_transform_edt(body, pixel_mm) > _RIM_MM).any():
            contrast = ndimage.gaussian_filter(plane, _BLUR_MM / pixel_mm) - np.median(plane[free])
            slabs.append((k, sorted(_discs(contrast, free, pixel_mm)), free))
    if not slabs:
        raise CBCTError("The CT holds no phantom.")
    counts = np.array([len(discs) for _, discs, _ in slabs])
    most = np.flatnonzero(counts >= 0.8 * counts.max())
    k, discs, free = slabs[most[len(most) // 2]]
    if len(discs) < 3:
        raise CBCTError(f"Only {len(discs)} round inserts were found in the phantom. Place an ROI in each insert.")
    places = {f"Insert {n}": disc[1:] for n, disc in enumerate(discs, 1)}
    clear_mm = ndimage.distance_transform_edt(free, pixel_mm)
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
