"""A planning CT that is to guide corrections. It needs no torch, so that it can be prepared while torch loads."""

import copy
from typing import Self

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import affine
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.record import Record


class Guide:
    """One guide serves any number of scans, and its CT is prepared only once.

    Args:
        ct: The planning CT.
        onto_scan: The rigid matrix that moves the CT to where its registration starts.
        extend: Whether the body that a scan did not see is filled in from the CT.
    """

    may_be_the_scan = False
    """Whether a scan with the CT's very voxels is meant, as a check, and is no slip of the user's."""

    def __init__(self, ct: sitk.Image, onto_scan: np.ndarray | None = None, extend: bool = False) -> None:
        try:
            self.ct = Scan.cleaned(ct, compact=True)
        except CBCTError as error:
            raise CBCTError(f"Cannot use the planning CT. {error}") from error
        if Record.of(ct):
            raise CBCTError("Cannot use the planning CT. It is a corrected CBCT.")
        self.fingerprint, self.start, self.extend = fingerprint(ct), _rigid(onto_scan), extend

    def starting_at(self, onto_scan: np.ndarray | None) -> Self:
        """The same guide for a scan that lies elsewhere."""
        moved = copy.copy(self)
        moved.start = _rigid(onto_scan)
        return moved


def _rigid(matrix: np.ndarray | None) -> np.ndarray:
    start = np.eye(4) if matrix is None else np.asarray(matrix)
    usable = start.shape == (4, 4) and start.dtype.kind in "fi" and np.isfinite(start).all()
    if not (usable and np.allclose(start[:3, :3] @ start[:3, :3].T, np.eye(3), atol=0.02) and np.linalg.det(start) > 0):
        raise CBCTError("The transform must be rigid: a 4x4 matrix that neither scales, shears nor mirrors the CT.")
    left, _, right = np.linalg.svd(start[:3, :3])  # undoes a file's rounding
    return affine(left @ right, start[:3, 3])
