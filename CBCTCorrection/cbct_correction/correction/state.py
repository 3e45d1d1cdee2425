"""What the stages of a correction work on. It needs no torch, so that it can be made while torch loads."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import checksum
from cbct_correction.io.record import Record

COPY_MM = 1.5


@dataclass(frozen=True)
class RegisteredCt:
    """The planning CT, moved rigidly onto the scan by the matrix `onto_scan`."""

    ct: Scan
    onto_scan: np.ndarray
    moved_mm: float
    """How far the registration moved the CT from its start, at the middle of the scan."""
    turned_degrees: float
    measured: np.ndarray
    """The voxels in the scan's field of view, on the scan's own `grid`."""
    grid: VoxelGrid


class CorrectionState:
    """A scan on its way through the stages, and the record of what has been done to it so far."""

    def __init__(self, image: sitk.Image) -> None:
        self.original = image
        self.scan = scan = Scan.cleaned(image, compact=True)
        self.field_of_view = scan.field_of_view
        self.uncorrected = scan.thinned(COPY_MM)
        """A coarse copy, by which guidance knows what the model did."""
        self.record = Record(
            truncated=self.field_of_view.cuts_body,
            scan_checksum=checksum(scan.hu),
            input_offset_hu=scan.offset_hu,
        )
        self.registered: RegisteredCt | None = None
        self.borrowed: np.ndarray | None = None
        """Once the scan is extended: the voxels that owe something to the planning CT."""
        self.shading_hu = 0.0
        """The mean size of the model's correction."""
        self.uncertainty_hu: np.ndarray | None = None
        """The absolute error that is expected of each voxel, if it was asked for."""
        if scan.offset_hu:
            self.note(f"The scan has no negative values, so it was read as HU + {scan.offset_hu}.")
        if Record.of(image):
            self.note("The scan had already been corrected.")

    def note(self, sentence: str) -> None:
        """Adds something that the user should read."""
        self.record = replace(self.record, notes=(*self.record.notes, sentence))
