"""Where a round field of view cuts the body, around one slice."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize

from cbct_correction.image.field_of_view.circles import enclosing_circles, outline_mm
from cbct_correction.image.field_of_view.truncation import BLANK_HU, body_is_cut, circle_cuts
from cbct_correction.image.masks import SKIN_HU
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU

_RIM_MM = 6
"""Of a field that cuts the body. Shading there can darken tissue to air."""
_MIN_FIELD_RADIUS_MM = 105
"""A head is as round as a field, but smaller."""
_FLUSH_MM = 100
"""With 1 mm pixels. Skin does not keep to a circle for this long."""


def inside_field(scan: Scan, indices: np.ndarray, k: int) -> np.ndarray:
    """Which `indices` near slice `k` are inside the field, less its rim. All of them, if it cuts nothing there."""
    spacing_mm, last = scan.grid.spacing_mm, len(scan.hu) - 1
    pixel_mm, own = spacing_mm[1:], scan.hu[np.clip(k, 0, last)]
    near, far = np.ceil(np.array([5, 15]) / spacing_mm[0]).astype(int)
    planes = [own, *scan.hu[np.clip(k + np.array([-near, near, -far, far]), 0, last)]]
    planes = [plane for plane in planes if min(own.max(), plane.max()) > BLANK_HU]
    cutting, likeliest = [], []
    for other in planes[1:]:
        outline = np.concatenate([outline_mm(plane > BLANK_HU, pixel_mm) for plane in (own, other)])
        circles = list(enclosing_circles(outline, outline, pixel_mm.max()))
        cutting += [
            circle
            for circle in circles
            if circle_cuts((own, other), pixel_mm, *circle) or _is_flush(planes, pixel_mm, *circle)
        ]
        likeliest += circles[:1]
    if planes and not cutting and _is_flush(planes, pixel_mm, *(smallest := _smallest_circle(own, pixel_mm))):
        cutting = [smallest]
    slab = scan.hu[max(k - 2 * far, 0) : k + 2 * far + 1]
    clear_of_border = max(slab[:, [0, -1]].max(), slab[:, :, [0, -1]].max()) < SKIN_HU
    if not cutting and clear_of_border and body_is_cut(slab, tuple(spacing_mm)):
        cutting = likeliest
    inside = np.ones(indices.shape[:-1], bool)
    for centre_mm, radius_mm in cutting:
        inside &= np.linalg.norm(indices[..., 1:] * pixel_mm - centre_mm, axis=-1) < radius_mm - _RIM_MM
    return inside


def _smallest_circle(plane: np.ndarray, pixel_mm: np.ndarray) -> tuple[np.ndarray, float]:
    """Around everything in a slice. It is the field, if that cuts the body on both sides."""
    outline = outline_mm(plane > BLANK_HU, pixel_mm)
    start = outline.mean()
    fit = minimize(lambda at: abs(outline - complex(*at)).max(), (start.real, start.imag), method="Nelder-Mead")
    return fit.x, float(fit.fun)


def _is_flush(planes: Sequence[np.ndarray], pixel_mm: np.ndarray, centre_mm: np.ndarray, radius_mm: float) -> bool:
    """Finds a shallow cut through fat alone, which has neither corners nor anatomy but still changes a depth."""
    angles = np.arange(0, 2 * np.pi, 1 / radius_mm)
    radii_mm = radius_mm - np.array([0.8 * pixel_mm.max(), 6])[:, None]
    places = (centre_mm[:, None, None] + radii_mm * np.array([np.sin(angles), np.cos(angles)])[:, None]).T / pixel_mm
    hu = np.array([ndimage.map_coordinates(plane, places.T, order=0, cval=AIR_HU) for plane in planes])
    flush = (hu > SKIN_HU).all(1).mean(0) > 0.5
    if radius_mm < _MIN_FIELD_RADIUS_MM or not _FLUSH_MM * pixel_mm.max() ** 0.5 < flush.sum() < 0.8 * flush.size:
        return False  # all the way round, it is a phantom
    # A flat back or belly follows a large circle too, but one that is off the grid's middle.
    at_the_flanks = abs(np.sin(angles[flush]).mean()) < 0.6
    return bool(at_the_flanks or np.abs(centre_mm - (np.array(planes[0].shape) - 1) * pixel_mm / 2).max() < _RIM_MM)
