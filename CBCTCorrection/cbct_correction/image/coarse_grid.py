"""Between a scan's own voxels and a network's grid, a part at a time, with the matrices of `resampling`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cbct_correction.image.resampling import area_weights, linear_weights


class CoarseGrid:
    """A grid of `spacing_mm`, centred on a volume and padded with air to a `multiple` of voxels. All are (z, y, x).

    A slice is padded to `least_pixels` too, as (y, x).
    """

    def __init__(
        self,
        shape: Sequence[int],
        scan_mm: Sequence[float],
        spacing_mm: Sequence[float],
        multiple: Sequence[int],
        least_pixels: Sequence[int] = (0, 0),
    ) -> None:
        self._average, self._interpolate = [], []
        for axis, (size, own_mm, coarse_mm, unit) in enumerate(zip(shape, scan_mm, spacing_mm, multiple, strict=True)):
            step = round(own_mm / coarse_mm, 5)  # so that rounding in a file's header cannot change the grid
            if axis == 0:  # whole slices only: the body goes on beyond the scan's ends, so air would be wrong there
                step = max(1, round(size * step)) / size
            count = -int(-max(round(size * step, 3), (0, *least_pixels)[axis]) // unit) * unit
            centres = (np.arange(size) - (size - 1) / 2) * step + (count - 1) / 2
            self._average.append(torch.from_numpy(area_weights(centres, step, count).T.copy()))
            self._interpolate.append(torch.from_numpy(linear_weights(centres, count).T.copy()))
        self.shape = tuple(len(matrix) for matrix in self._average)

    def averaging(self, axis: int, voxels: slice) -> tuple[slice, Tensor]:
        """The cells that some of the scan's voxels fall in, and the matrix that averages into them."""
        return _banded(self._average[axis][:, voxels])

    def shrink_in_plane(self, slices: Tensor, rows: slice = slice(None)) -> Tensor:
        """Averages [z, y, x] over the coarse pixels. Given only some `rows`, it returns their share."""
        cells, y = self.averaging(1, rows)
        return functional.pad(y @ slices @ self._average[2].T, (0, 0, cells.start, self.shape[1] - cells.stop))

    def shrink_along_z(self, slices: Tensor) -> Tensor:
        return torch.tensordot(self._average[0], slices, 1)

    def enlarge_in_plane(self, fields: Tensor, rows: slice = slice(None)) -> Tensor:
        """Interpolates [channel, z, y, x] linearly to some of the scan's rows."""
        cells, y = _banded(self._interpolate[1][:, rows])
        return y.T @ (fields[:, :, cells] @ self._interpolate[2])

    def enlarge_along_z(self, planes: Tensor, slices: slice) -> Tensor:
        cells, z = _banded(self._interpolate[0][:, slices])
        return (z.T @ planes[:, cells].flatten(2)).unflatten(2, planes.shape[2:])

    def enlarge(self, fields: Tensor, slices: slice) -> Tensor:
        return self.enlarge_along_z(self.enlarge_in_plane(fields), slices)


def _banded(matrix: Tensor) -> tuple[slice, Tensor]:
    """Leaves out the rows of zeros at both ends, which are most of a part of a resampling matrix."""
    used = np.flatnonzero(matrix.numpy().any(1))
    cells = slice(int(used[0]), int(used[-1]) + 1)
    return cells, matrix[cells]
