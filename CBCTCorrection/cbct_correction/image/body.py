"""The patient's body in a CT, without the couch and the boards that it lies on."""

import numpy as np
from scipy import ndimage

from cbct_correction.image.filters import dilated, in_plane, opened
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.scan import Scan

_THINNEST_LIMB_MM = 22.0
"""The rails and shells of a couch are thinner."""
_TIP_MM, _WIDEST_TIP_MM = 15.0, 80.0
"""Ears and the nose are thinner too, but they lie this near to something thick and are not as wide as a shell."""
_NARROWEST_BOARD_MM, _THICKEST_BOARD_MM, _LEDGE_MM = 140.0, 60.0, 15.0
_AIR_HU = -880
"""Lung is denser."""


def body_of(scan: Scan) -> np.ndarray:
    """The mask of what the skin encloses, lungs and gas included."""
    spacing_mm, solid = scan.grid.spacing_mm, scan.hu > SKIN_HU
    solid[:, couch_rows(scan)] = False
    whole, box = np.zeros(solid.shape, bool), bounding_box(solid, margin=1)
    body = body_mask(solid[box], spacing_mm)
    thick = opened(body, in_plane(_THINNEST_LIMB_MM / 2, spacing_mm))
    for plane, thin in zip(body, body & ~dilated(thick, in_plane(3.5, spacing_mm)), strict=True):
        labels, _ = ndimage.label(thin)
        for label, part in enumerate(ndimage.find_objects(labels), 1):
            if max(labels[part].shape * spacing_mm[1:]) > _WIDEST_TIP_MM:
                plane[part] &= labels[part] != label
    whole[box] = body & dilated(thick, np.ceil(_TIP_MM / spacing_mm).astype(int))
    return whole


def couch_rows(scan: Scan) -> np.ndarray:
    """The rows from a flat board outwards. Even where the patient touches it, it juts out as a ledge on each side."""
    typical = np.median(scan.hu[:: 1 + len(scan.hu) // 9], axis=0)
    (_, row_mm, column_mm), couch = scan.grid.spacing_mm, np.zeros(len(typical), bool)
    for way in (1, -1):  # A prone patient has the couch at the front.
        solid, air = typical[::way] > SKIN_HU, typical[::way] < _AIR_HU
        widths = solid.sum(1)
        in_outer_half = widths.cumsum() > widths.sum() / 2
        for row in np.flatnonzero(in_outer_half & (widths * column_mm > _NARROWEST_BOARD_MM)):
            runs, _ = ndimage.label(solid[row])
            run = runs == np.bincount(runs[runs > 0]).argmax()
            bare = air[max(row - max(2, round(3 / row_mm)), 0), run]
            ledge_mm = min(bare.cumprod().sum(), bare[::-1].cumprod().sum()) * column_mm
            is_thin = solid[row : row + round(_THICKEST_BOARD_MM / row_mm), run].mean() < 0.95
            if is_thin and ledge_mm >= _LEDGE_MM and run.sum() * column_mm > _NARROWEST_BOARD_MM:
                couch[::way][row:] = True
                break
    return couch
