"""Neighbourhood operations, written as whole-array steps because scipy's are several times slower on a full scan."""

from collections.abc import Iterable, Sequence

import numpy as np

from cbct_correction.image.resampling import applied
from cbct_correction.image.slabs import slabs


def running(combine: np.ufunc, values: np.ndarray, width: int, axis: int) -> np.ndarray:
    """Combines each `width` neighbours along `axis`, which shrinks by `width` - 1. Takes about log2(width) passes."""
    values = np.moveaxis(values, axis, 0)
    count, done, total = len(values) - width + 1, 0, None
    for bit in range(width.bit_length()):
        if bit:
            half = 1 << bit - 1
            values = combine(values[:-half], values[half:])
        if width >> bit & 1:
            part = values[done : done + count]
            total = part if total is None else combine(total, part)
            done += 1 << bit
    assert total is not None
    return np.moveaxis(total, 0, axis)


def dilated(mask: np.ndarray, radii: Iterable[int]) -> np.ndarray:
    """By a box, with one radius in voxels for each axis."""
    return _grown(mask.copy(), radii)


def eroded(mask: np.ndarray, radii: Iterable[int]) -> np.ndarray:
    """The array's border is not an edge of the mask."""
    outside = _grown(~mask, radii)
    return np.logical_not(outside, out=outside)


def _grown(mask: np.ndarray, radii: Iterable[int]) -> np.ndarray:
    """Dilates `mask` in place."""
    for axis, radius in enumerate(radii):
        if radius:
            margins = [(radius, radius) if other == axis else (0, 0) for other in range(mask.ndim)]
            for box in slabs(mask.shape, 0 if axis else 1) if mask.ndim > 1 else [()]:
                mask[box] = running(np.logical_or, np.pad(mask[box], margins), 2 * int(radius) + 1, axis)
    return mask


def in_plane(radius_mm: float, spacing_mm: np.ndarray) -> tuple[int, ...]:
    """Radii for `dilated` and `eroded` that act within each slice, by one voxel at least."""
    return (0, *(max(1, round(radius_mm / step_mm)) for step_mm in spacing_mm[1:]))


def smoothed(values: np.ndarray, known: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
    """The Gaussian mean of the `known` voxels alone, with `sigma` in voxels."""
    blurs = []
    for size, width in zip(known.shape, np.broadcast_to(sigma, 3), strict=True):
        distances = abs(np.arange(size) - np.arange(size)[:, None])
        weights = np.exp(-((distances / max(width, 1e-3)) ** 2) / 2) * (distances <= 3 * width + 0.5)
        blurs.append((weights / weights.sum(1).max()).astype(np.float32))
    total, weight = applied(blurs, np.stack([np.where(known, values, 0), known], dtype=np.float32))
    return total / np.maximum(weight, 1e-6)


def interpolated(volume: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The trilinear values at [n, 3] `indices` and their slopes along each axis. The border goes on outwards."""
    last = np.array(volume.shape)[:, None] - 1
    at = np.ascontiguousarray(indices.T, np.float32)
    within = at.clip(0, last.astype(np.float32))
    low = np.minimum(within.astype(np.intp), np.maximum(last - 1, 0))
    strides = np.array([volume[0].size, volume.shape[2], 1])
    corners = np.tensordot(strides * (last[:, 0] > 0), np.indices((2, 2, 2)), 1)
    values = volume.ravel().take(corners[..., None] + strides @ low)
    slopes: list[np.ndarray] = []
    for share in within - low.astype(np.float32):
        slopes = [slope[0] + share * (slope[1] - slope[0]) for slope in slopes] + [values[1] - values[0]]
        values = values[0] + share * slopes[-1]
    return values, (np.array(slopes) * (at == within)).T


def opened(mask: np.ndarray, radii: Sequence[int]) -> np.ndarray:
    """Without the parts that are too thin to hold the box."""
    return dilated(eroded(mask, radii), radii)
