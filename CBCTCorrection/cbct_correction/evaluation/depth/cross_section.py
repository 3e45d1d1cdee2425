"""The patient's cross-section in the plane that a gantry turns in. Rows run down the room, and columns to gantry 90."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.body import couch_rows
from cbct_correction.image.filters import eroded
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.masks import GAS_LEVEL, body_mask, convex_slices, relative_density
from cbct_correction.image.points import on_grid, values_at
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU

_PIXEL_MM = np.ones(3)
_RIM_MM = 6
"""In this rim of a field that cuts the body, shading can darken tissue to air."""
_MIN_LIMB_MM = 16


class Section:
    """The plane through a point, on pixels of 1 mm. `axes` holds the LPS directions of the rows and the columns."""

    def __init__(self, scan: Scan, point_mm: np.ndarray, axes: np.ndarray) -> None:
        self._scan = scan
        corners = (scan.grid.corners() - point_mm) @ axes.T
        low, high = np.floor(corners.min(0)) - 2, np.ceil(corners.max(0)) + 3
        self.centre = -low
        """The point's row and column."""
        self._places_mm = point_mm + np.moveaxis(np.mgrid[low[0] : high[0], low[1] : high[1]], 0, -1) @ axes
        indices = scan.grid.indices(self._places_mm)
        self.hu, reached = self.shifted(0)
        field = scan.field_of_view
        self.seen = reached & ((field.depth_mm(np.moveaxis(indices, -1, 0)) > _RIM_MM) | (not field.cuts_body))
        """Where there is certainly no tissue missing."""
        solid = relative_density(self.hu[None], _PIXEL_MM)[0] > GAS_LEVEL
        solid[couch_rows(Scan(self.hu[None], VoxelGrid((1, *self.hu.shape), np.eye(4))))] = False
        self.trunk, self.limbs = _pieces(_enclosed(solid, self.seen), solid, self.centre)

    def shifted(self, along_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """The HU in a plane that is nearer the head, and where the scan's grid reaches in it."""
        scan, places_mm = self._scan, self._places_mm + np.array([0, 0, along_mm])
        reached = on_grid(scan.grid, places_mm)
        return np.where(reached, values_at(scan.hu, scan.grid, places_mm), AIR_HU), reached


def _enclosed(solid: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The body with its lungs and gas, even where the edge of the field cuts them open."""
    body = body_mask(solid[None], _PIXEL_MM)[0]
    labels, count = ndimage.label(body)
    if count > 1:  # The gap between the back and a couch is no lung.
        boxes = ndimage.find_objects(labels)
        lowest = boxes[np.bincount(labels[body]).argmax() - 1][0].stop
        body &= np.array([False, *(rows.start < lowest for rows, _ in boxes)])[labels]
    hollows, count = ndimage.label(seen & ~body)
    hull = convex_slices(eroded(body[None], (0, 5, 5)))[0]  # without the shell of a couch
    within = ndimage.mean(hull, hollows, np.arange(1, count + 1)) > 0.6 if count else []
    return body | np.array([False, *within])[hollows]


def _pieces(body: np.ndarray, solid: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The piece that holds the point, and the others that are the patient's: not flat, hollow, thin or underneath."""
    labels, count = ndimage.label(body)
    limbs = np.zeros_like(body)
    if not count:
        return body, limbs
    pixels = np.argwhere(body)
    own = labels[tuple(pixels[np.square(pixels - centre).sum(1).argmin()])]
    boxes = ndimage.find_objects(labels)
    for label, box in enumerate(boxes, 1):
        piece = labels[box] == label
        is_thick = eroded(np.pad(piece, 1), [_MIN_LIMB_MM // 2] * 2).any()
        is_round = max(piece.shape) < 3.5 * min(piece.shape) and solid[box][piece].mean() > 0.5
        if label != own and is_thick and is_round and box[0].start < boxes[own - 1][0].stop:
            limbs[box] |= piece
    return labels == own, limbs
