"""Finds a round phantom's inserts in a scan."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.image.grid import affine, transformed
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.points import values_at
from cbct_correction.image.scan import Scan

_ROLLS_DEGREES = np.arange(-10, 10.1, 0.5)
_SHIFTS_MM = np.mgrid[-15:16, -15:16].reshape(2, -1).T
_MIN_CORRELATION = 0.9
_PLATEAU = 0.03
"""Inserts are longer and wider than their ROIs, so the best score is a plateau, whose middle is taken."""
_NOT_FOUND = "The template's phantom was not found in the scan"


def locate_phantom(rois: Sequence[Roi], scan: Scan) -> np.ndarray:
    """The matrix from a template's coordinates to the scan's. The phantom may face either way and be rolled.

    It seeks the pattern of the expected values at z = 0, not the values themselves, which are what is being tested.
    """
    inserts = [roi for roi in rois if roi.expected_hu is not None and abs(roi.grid.to_world[2, 3]) < 1]
    if len({roi.expected_hu for roi in inserts}) < 3:
        raise CBCTError("A template anchored to a phantom needs ROIs at z = 0 with three different expected values.")
    # A ring just outside each ROI feels the insert's edge, and so its exact place.
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    pattern = np.vstack([np.zeros(3), 0.4 * ring, 0.8 * ring])
    points = np.concatenate([transformed(roi.grid.to_world, pattern) for roi in inserts])
    expected = np.repeat(np.array([roi.expected_hu for roi in inserts], float), len(pattern))
    expected = (expected - expected.mean()) / expected.std()

    centres, tilt = phantom_axis(scan)

    def turn(facing: int, roll: float) -> np.ndarray:
        return np.array(tilt @ Rotation.from_euler("yz", (180 * facing, roll), degrees=True).as_matrix())

    def correlations(axes: np.ndarray, origins: np.ndarray) -> np.ndarray:
        seen = values_at(scan.hu, scan.grid, origins[:, None] + points @ axes.T)
        return seen @ expected / len(expected) / (seen.std(1) + 10)

    def search(origins: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        scores = np.array([[correlations(turn(facing, roll), origins) for roll in _ROLLS_DEGREES] for facing in (0, 1)])
        facing, roll, place = np.unravel_index(scores.argmax(), scores.shape)
        rolls, places = (line > scores.max() - _PLATEAU for line in (scores[facing, :, place], scores[facing, roll]))
        return turn(int(facing), _ROLLS_DEGREES[rolls].mean()), origins[places].mean(0), scores.max()

    axes, origin, score = search(centres)
    # A couch or stand that touches the phantom draws the middle of its outline away from its axis.
    shifts = _SHIFTS_MM @ tilt[:, :2].T
    if (shifted := correlations(axes, origin + shifts)).max() > score + _PLATEAU:
        axes, origin, score = search(centres + shifts[shifted > shifted.max() - _PLATEAU].mean(0))
    if score < _MIN_CORRELATION:
        raise CBCTError(f"{_NOT_FOUND}: no slice shows its inserts.")
    return affine(axes, origin)


def phantom_axis(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Where the phantom's axis crosses each slice, and the rotation that tilts z onto that axis."""
    box = (slice(None), slice(None, None, 2), slice(None, None, 2))
    grid, found = scan.grid.cropped(box), []
    for k, plane in enumerate(body_mask(scan.hu[box] > SKIN_HU, grid.spacing_mm)):
        parts, count = ndimage.label(plane)
        if count:
            largest = np.argwhere(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
            found.append((len(largest), k, *largest.mean(0)))
    table = np.reshape(found, (-1, 4))
    whole = table[np.abs(table[:, 0] / np.median(table[:, 0]) - 1) < 0.03] if found else table
    if len(whole) < 2:
        raise CBCTError(f"{_NOT_FOUND}: nothing in it is a cylinder.")
    slope, start = np.polyfit(whole[:, 1], whole[:, 1:], 1)
    centres = grid.positions(start + np.arange(grid.shape[0])[:, None] * slope)
    along = (centres[-1] - centres[0]) / np.linalg.norm(centres[-1] - centres[0])
    return centres, Rotation.align_vectors([along], [(0, 0, 1)])[0].as_matrix()
