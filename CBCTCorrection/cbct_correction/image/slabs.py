"""Splits work on a volume into slabs, whose temporary arrays are small and stay in the processor's cache."""

import math
from collections.abc import Sequence


def slabs(shape: Sequence[int], axis: int = 0, voxels: int = 1 << 20) -> list[tuple[slice, ...]]:
    """Boxes of about `voxels` that split an array along `axis`."""
    step = max(1, voxels * shape[axis] // max(math.prod(shape), 1))
    parts = (slice(start, start + step) for start in range(0, shape[axis], step))
    return [tuple(part if other == axis else slice(None) for other in range(len(shape))) for part in parts]
