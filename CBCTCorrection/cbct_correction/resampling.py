"""Between a scan's own voxels and a coarser grid. Each axis is resampled by a matrix product."""

from collections.abc import Sequence

import torch
from torch import Tensor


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
            centres = (torch.arange(size) - (size - 1) / 2) * step + (count - 1) / 2
            cells = torch.arange(count)[:, None]
            shared = torch.minimum(centres + step / 2, cells + 0.5) - torch.maximum(centres - step / 2, cells - 0.5)
            self._average.append(shared.clamp_(min=0))
            self._interpolate.append((1 - (centres.clamp(0, count - 1) - cells).abs()).clamp_(min=0).T)

    def shrink_in_plane(self, slices: Tensor) -> Tensor:
        """Averages [z, y, x] over the coarse pixels."""
        return self._average[1] @ (slices @ self._average[2].T)

    def shrink_along_z(self, slices: Tensor) -> Tensor:
        return torch.tensordot(self._average[0], slices, 1)

    def enlarge(self, fields: Tensor, slices: slice) -> Tensor:
        """Interpolates [channel, z, y, x] linearly to some of the scan's slices."""
        z, y, x = self._interpolate
        used = z[slices].any(0)
        return y @ torch.einsum("kz,czyx->ckyx", z[slices][:, used], fields[:, used]) @ x.T
