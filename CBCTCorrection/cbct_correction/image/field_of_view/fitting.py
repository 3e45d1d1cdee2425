"""Finds the field of view of a volume: a cylinder with nothing outside it.

Noise in the air or the size of the grid usually shows where it is, and the body is cut if it touches that cylinder or
the grid's border. Where the air is clipped to -1000 HU, only a cut shows the field.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbct_correction.image.field_of_view.cuts import contacts, cutting_cylinder
from cbct_correction.image.field_of_view.cylinder import Cylinder, enclosing_circles
from cbct_correction.image.field_of_view.outline import TISSUE_HU, Outline, line_ends, places_mm
from cbct_correction.image.filters import dilated
from cbct_correction.image.units import BLANK_HU

TRUNCATION_NOTE = (
    "The field of view cuts the body. Tissue outside it is missing, so a dose calculated on this scan would be wrong."
)
_STEP_MM = 1.8
"""Finer voxels are skipped."""
_VISIBLE_ARC_MM = 150.0


@dataclass(frozen=True)
class FieldOfView:
    edge: Cylinder
    """Its radius is infinite if nothing shows that the field is smaller than the grid."""
    cuts_body: bool
    """The ends of the scan and a cut couch do not count."""
    spacing_mm: np.ndarray

    def depth_mm(self, indices: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """How far inside the edge the voxels lie whose z, y and x are given."""
        return self.edge.depth_mm(places_mm(indices, self.spacing_mm), indices[0] * self.spacing_mm[0])


def find_field(hu: np.ndarray, spacing_mm: np.ndarray) -> FieldOfView:
    """From axial slices in which all padding is air."""
    size_mm = spacing_mm[1:] * hu.shape[1:]
    inscribed = Cylinder(complex(*(size_mm - spacing_mm[1:]) / 2), size_mm.max() / 2)
    unbounded = Cylinder(inscribed.centre_mm, np.inf)
    strides = np.maximum(np.rint(_STEP_MM / spacing_mm), 1).astype(int)
    hu, step_mm = hu[:: strides[0], :: strides[1], :: strides[2]], spacing_mm * strides
    outline = Outline.of(hu, step_mm)
    if not len(outline):
        return FieldOfView(unbounded, False, spacing_mm)

    brightest = hu.max(0, keepdims=True)
    ends, _ = line_ends(brightest > BLANK_HU)
    signal_mm, in_air = places_mm(ends, step_mm), ~dilated(brightest > TISSUE_HU, (0, 3, 3))[tuple(ends)]
    centres, radii = enclosing_circles(signal_mm)
    arcs = (radii[:, None] - abs(signal_mm[in_air] - centres[:, None]) < outline.pixel_mm).sum(1)
    if arcs.max(initial=0) * outline.pixel_mm > _VISIBLE_ARC_MM:
        edge = Cylinder(centres[arcs.argmax()], radii[arcs.argmax()])
    else:  # A scanner's own grid just holds its field.
        edge = inscribed if inscribed.depth_mm(signal_mm).min() > -1.5 * outline.pixel_mm else unbounded
    if cutting := cutting_cylinder(outline, signal_mm):
        return FieldOfView(cutting, True, spacing_mm)
    touching = outline.on_border | (edge.depth_mm(outline.place_mm) < outline.pixel_mm + 1.5)
    return FieldOfView(edge, any(contacts(outline, touching, edge)), spacing_mm)
