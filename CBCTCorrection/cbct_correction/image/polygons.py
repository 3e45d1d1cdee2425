"""Between closed polygons and the pixels of a plane. A polygon is [n, 2], as (column, row)."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.spatial import KDTree


def filled(polygons: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres are inside, by scan lines and the even-odd rule: a polygon inside another is a hole."""
    edges = np.vstack([np.hstack([corners, np.roll(corners, -1, 0)]) for corners in polygons])
    first, stop = np.sort(np.ceil(edges[:, 1::2]).clip(0, shape[0]).astype(int)).T
    counts = stop - first
    rows = np.arange(counts.sum()) + np.repeat(stop - counts.cumsum(), counts)
    x, y, next_x, next_y = np.repeat(edges, counts, 0).T
    columns = np.ceil(x + (rows - y) / (next_y - y) * (next_x - x)).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


def traced(plane: np.ndarray) -> Iterator[np.ndarray]:
    """The outlines of a mask, or of where a plane of shares exceeds a half, by marching squares.

    Planning systems differ on nested contours, so a hole is joined to its outline by a keyhole (DICOM PS3.3 C.8.8.6.3).
    """
    from contourpy import contour_generator  # It comes with matplotlib, which a stock Slicer lacks.

    regions = contour_generator(z=np.pad(plane, 1), fill_type="OuterOffset").filled(0.5, np.inf)
    for corners, starts in zip(*regions, strict=True):
        outline, *holes = (ring[:-1] for ring in np.split(corners - 1, starts[1:-1]))
        for hole in holes:
            distances, nearest = KDTree(outline).query(hole)
            start, at = distances.argmin(), nearest[distances.argmin()]
            outline = np.vstack([outline[: at + 1], hole[start:], hole[: start + 1], outline[at:]])
        yield outline
