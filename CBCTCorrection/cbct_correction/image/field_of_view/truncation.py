"""Tells whether the field of view cuts the body.

The field's edge is the grid's border, or a circle with nothing outside it. The body is cut where thick tissue
runs along that edge in neighbouring slices, unless the stretch is a couch or a phantom's own round surface.
It does without scipy, whose import would take a tenth of the time of `correct`.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cbct_correction.image.field_of_view.circles import enclosing_circles, outline_mm

TRUNCATION_NOTE = (
    "The field of view cuts the body. Tissue outside it is missing, so a dose calculated on this scan would be wrong."
)
_Pair = tuple[np.ndarray, np.ndarray]

_SLICES = 16
BLANK_HU = -995  # Anything above is inside the field.
_TISSUE_HU = -750  # Shading darkens tissue at the edge to -600.
_STEP_MM = 2.0
_MIN_CONTACT_MM = 40.0
_MIN_DEPTH_MM = 12.0  # Couch shells, masks and the bright ring at the field's edge are thinner.
_MAX_COUCH_MM = 60.0
_MIN_ABRUPT_SHARE = 0.92
_LONG_CONTACT_MM = 100.0  # With 1 mm pixels.
_MIN_CHANGE_HU = 15.0


def body_is_cut(hu: np.ndarray, spacing_mm: tuple[float, float, float]) -> bool:
    """Whether the in-plane field of view cuts the body. The scan's ends and a cut couch do not count.

    `hu` is the whole axial grid as [z, y, x], with padding at exactly -1000; `spacing_mm` is in the same order.
    """
    if not (slices := _some_slices(hu)):
        return False
    pixel_mm = np.array(spacing_mm[1:])
    outlines = [outline_mm(image > BLANK_HU, pixel_mm) for image in slices]
    everything = np.concatenate(outlines)
    # The last pairs with the first as well: in a short stack, only they are far enough apart to differ.
    for first, second in pairwise([*range(len(slices)), 0]):
        pair = slices[first], slices[second]
        if any(_contacts(pair, pixel_mm, *side, inset_mm=0.0) for side in _border(pair[0].shape, pixel_mm)):
            return True
        circles = enclosing_circles(np.concatenate([outlines[first], outlines[second]]), everything, pixel_mm.max())
        if any(circle_cuts(pair, pixel_mm, *circle) for circle in circles):
            return True
    return False


def field_circles(hu: np.ndarray, spacing_mm: tuple[float, float, float]) -> Iterator[tuple[np.ndarray, float, bool]]:
    """Each circle that may be the field's edge: centre as (y, x) from the first pixel, radius, and whether it is."""
    slices, pixel_mm = _some_slices(hu), np.array(spacing_mm[1:])
    outlines = [outline_mm(image > BLANK_HU, pixel_mm) for image in slices]
    for first, second in pairwise(range(len(slices))):
        points, pair = np.concatenate([outlines[first], outlines[second]]), (slices[first], slices[second])
        for centre, radius in enclosing_circles(points, np.concatenate(outlines), pixel_mm.max()):
            followed = (abs(points - complex(*centre)) > radius - 2 * pixel_mm.max()).mean() > 0.8
            yield centre, radius, bool(followed or circle_cuts(pair, pixel_mm, centre, radius))


def _some_slices(hu: np.ndarray) -> list[np.ndarray]:
    filled = np.flatnonzero(hu[:, ::4, ::4].max(axis=(1, 2)) > _TISSUE_HU)
    if not filled.size:
        return []
    return [hu[z] for z in np.unique(filled[np.linspace(0, filled.size - 1, _SLICES).round().astype(int)])]


def _border(shape: tuple[int, ...], pixel_mm: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Points along each side of the grid, and the direction inwards."""
    far_mm = (np.array(shape) - 1) * pixel_mm
    for axis, (across, along) in enumerate((np.eye(2), np.eye(2)[::-1])):
        points = np.arange(0, far_mm[1 - axis] + 1e-6, _STEP_MM)[:, None] * along
        yield points, across
        yield points + far_mm * across, -across


def _rays(pair: _Pair, pixel_mm: np.ndarray, edge: np.ndarray, inward: np.ndarray, depths_mm: np.ndarray) -> np.ndarray:
    """HU under each point of `edge`, as [slice, depth, point]."""
    indices = np.floor((edge + depths_mm[:, None, None] * inward) / pixel_mm + 0.5).astype(int)
    nearest = indices.clip(0, np.array(pair[0].shape) - 1)
    values = np.array([image[nearest[..., 0], nearest[..., 1]] for image in pair], np.float32)
    return np.where((nearest == indices).all(-1), values, -1000)


def _contacts(
    pair: _Pair, pixel_mm: np.ndarray, edge: np.ndarray, inward: np.ndarray, inset_mm: float
) -> list[np.ndarray]:
    """Indices of each long stretch of `edge` that thick tissue other than a couch touches in both slices."""
    depths_mm = inset_mm + np.linspace(0, _MIN_DEPTH_MM, 5)
    first, second = _rays(pair, pixel_mm, edge, inward, depths_mm).min(axis=1) > _TISSUE_HU
    both, either = first & second, first | second
    order = np.arange(len(edge))
    if inward.ndim == 2:  # A closed edge: start outside a stretch, so that none is split.
        order = np.roll(order, -both.argmin())
    found = []
    for start, end in np.flatnonzero(np.diff(both[order], prepend=False, append=False)).reshape(-1, 2):
        stretch = order[start:end]
        unchanging = not either[(stretch[[0, -1]] + [-1, 1]) % len(edge)].any()
        is_couch = unchanging and np.ptp(edge[stretch, 0]) < _MAX_COUCH_MM
        if len(stretch) * _STEP_MM >= _MIN_CONTACT_MM and not is_couch:
            found.append(stretch)
    return found


def circle_cuts(pair: _Pair, pixel_mm: np.ndarray, centre_mm: np.ndarray, radius_mm: float) -> bool:
    """Whether tissue ends on the circle because it is cut there, and not because that is its shape."""
    angles = np.arange(0, 2 * np.pi, _STEP_MM / radius_mm)
    inward = np.column_stack([np.sin(angles), np.cos(angles)])
    edge = centre_mm - radius_mm * inward
    pixel = pixel_mm.max()
    half_grid_mm = np.array(pair[0].shape) * pixel_mm / 2
    if (abs(centre_mm - half_grid_mm) + radius_mm / 2 > half_grid_mm).any():
        return False  # A field lies mostly on its grid; this circle only follows a flat part of the skin.
    fills_grid = np.abs([centre_mm - half_grid_mm, radius_mm - half_grid_mm]).max() < 3 * pixel
    for stretch in _contacts(pair, pixel_mm, edge, inward, inset_mm=1.5 * pixel):
        rays = _rays(pair, pixel_mm, edge[stretch], inward[stretch], pixel * np.array([0.6, 2, 2.5, 3, 3.5]))
        # Skin drifts off a circle and fades out. A resampled cut fades too, but follows the circle for longer:
        # the length over which two curves stay within a pixel grows with the root of the pixel size.
        abrupt = (rays[:, 0] > _TISSUE_HU).mean() > _MIN_ABRUPT_SHARE
        long = len(stretch) * _STEP_MM > _LONG_CONTACT_MM * np.sqrt(pixel)
        # Even in uniform material, the outline leaves a cut at a corner.
        beyond = (stretch[[0, -1]] + np.array([-1, 1]) * round(6 + 2 * pixel)) % len(edge)
        corners = (_rays(pair, pixel_mm, edge[beyond], inward[beyond], np.arange(2 * pixel + 4)) < _TISSUE_HU).all()
        if (abrupt and corners) or ((abrupt or long or fills_grid) and _is_anatomy(rays[:, 1:])):
            return True
    return False


def _is_anatomy(rim: np.ndarray) -> bool:
    """A cut crosses fat, muscle and bone, which change from slice to slice; a phantom's rim changes only by noise."""
    change = rim[0] - rim[1]
    noise = np.median(abs(change[0] - change[-1]))
    along = change.mean(axis=0)
    structure = (_smoothed(along, 2) - _smoothed(along, 15)).std()
    return bool(structure > max(_MIN_CHANGE_HU, 0.6 * noise))


def _smoothed(values: np.ndarray, sigma: int) -> np.ndarray:
    kernel = np.exp(-0.5 * (np.arange(-4 * sigma, 4 * sigma + 1) / sigma) ** 2)
    return np.convolve(np.pad(values, 4 * sigma, "symmetric"), kernel / kernel.sum(), "valid")
