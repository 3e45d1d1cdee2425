"""How well a volume agrees with a reference on the same voxels."""

import math
from collections import deque

import numpy as np

from cbct_correction.evaluation.metrics.values import NotMeasurable, Value
from cbct_correction.image.filters import running
from cbct_correction.image.grid import bounding_box

METRICS = ("me", "mae", "median_ae", "iqr_ae", "psnr", "ssim", "ncc")
TISSUE_FROM_HU = {"air": -math.inf, "lung": -950, "fat": -200, "soft tissue": -30, "bone": 200}
"""By the reference's value; each class reaches up to the next."""

_LOW_HU, _HIGH_HU = -1024, 3000
_RANGE_HU = _HIGH_HU - _LOW_HU
_WINDOW = 7
_PAD = _WINDOW // 2
_CHUNK = 1 << 15


def agreement(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> dict[str, dict[str, Value]]:
    """The `METRICS` inside `mask`, for "all" of it and for each tissue. The volumes are float32 HU."""
    box = bounding_box(mask, _PAD)
    image, reference, mask = image[box], reference[box], mask[box]
    voxels = [volume[mask] for volume in (image, reference, _ssim_map(image, reference, mask))]
    tallies = {name: _Tally() for name in TISSUE_FROM_HU}
    edges = [*TISSUE_FROM_HU.values(), math.inf]
    for start in range(0, len(voxels[0]), _CHUNK):  # small pieces stay in the processor's cache
        parts = [values[start : start + _CHUNK] for values in voxels]
        for tally, low, high in zip(tallies.values(), edges, edges[1:], strict=False):
            if (chosen := np.flatnonzero((parts[1] >= low) & (parts[1] < high))).size:
                tally.add(*(part[chosen] for part in parts))
    whole = _Tally()
    for tally in tallies.values():
        whole.sums += tally.sums
        whole.errors += tally.errors
    return {name: tally.metrics() for name, tally in {"all": whole, **tallies}.items()}


class _Tally:
    def __init__(self) -> None:
        self.sums = np.zeros(10)
        self.errors: list[np.ndarray] = []

    def add(self, image: np.ndarray, reference: np.ndarray, ssim: np.ndarray) -> None:
        self.errors.append(np.abs(image - reference))
        x, y, ssim = image.astype(float), reference.astype(float), ssim[~np.isnan(ssim)]
        clipped = x.clip(_LOW_HU, _HIGH_HU) - y.clip(_LOW_HU, _HIGH_HU)
        products = (np.einsum("i,i", *pair) for pair in ((x, x), (y, y), (x, y), (clipped, clipped)))
        absolute = self.errors[-1].sum(dtype=float)
        self.sums += (len(x), x.sum(), y.sum(), *products, absolute, ssim.sum(dtype=float), len(ssim))

    def metrics(self) -> dict[str, Value]:
        if not self.errors:
            return dict.fromkeys(METRICS, NotMeasurable("no such voxels"))
        _, x, y, xx, yy, xy, mse, mae, ssim, windowed = (self.sums / self.sums[0]).tolist()
        lower, median, upper = _quartiles(np.concatenate(self.errors))
        variances = (xx - x * x, yy - y * y)
        return {
            "me": x - y,
            "mae": mae,
            "median_ae": median,
            "iqr_ae": upper - lower,
            "psnr": 10 * math.log10(_RANGE_HU**2 / mse) if mse else NotMeasurable("identical to the reference"),
            "ssim": ssim / windowed if windowed else NotMeasurable(f"within {_PAD} voxels of the volume's border"),
            "ncc": (xy - x * y) / math.sqrt(math.prod(variances))
            if min(variances) > 1e-6
            else NotMeasurable("zero variance"),
        }


def _quartiles(values: np.ndarray) -> list[float]:
    """As numpy's percentile gives them, which is slower than sorting."""
    values.sort()
    places = np.array([0.25, 0.5, 0.75]) * (len(values) - 1)
    below, above = (values[rounded(places).astype(int)].astype(float) for rounded in (np.floor, np.ceil))
    return list(map(float, below + (above - below) * (places % 1)))


def _ssim_map(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """scikit-image's SSIM as SynthRAD2023 calls it, a slice at a time. NaN where the window leaves the volume."""
    result = np.full(image.shape, np.nan, np.float32)
    if min(image.shape) < _WINDOW:
        return result
    count = _WINDOW**3
    # In sums and differences of the two volumes, four window sums do the work of five.
    c1, c2 = 2 * (0.01 * _RANGE_HU * count) ** 2, 2 * (0.03 * _RANGE_HU) ** 2 * count * (count - 1)
    recent: deque[list[np.ndarray]] = deque(maxlen=_WINDOW)
    totals = np.zeros((4, *np.subtract(image.shape[1:], 2 * _PAD)))
    for k, inside in enumerate(mask):
        x, y = (np.where(inside, volume[k].clip(_LOW_HU, _HIGH_HU) - _LOW_HU, 0) for volume in (image, reference))
        plus, minus = x + y, x - y
        recent.append([_window_sums(plane) for plane in (plus, minus, plus * plus, minus * minus)])
        for total, plane in zip(totals, recent[-1], strict=True):
            total += plane
        if len(recent) == _WINDOW:
            plus, minus, plus_spread, minus_spread = totals.astype(np.float32)
            plus, minus = plus * plus, minus * minus
            plus_spread, minus_spread = count * plus_spread - plus + c2, count * minus_spread - minus
            luminance = (plus + c1 - minus) / (plus + c1 + minus)
            structure = (plus_spread - minus_spread) / (plus_spread + minus_spread)
            result[k - _PAD, _PAD:-_PAD, _PAD:-_PAD] = luminance * structure
            for total, plane in zip(totals, recent[0], strict=True):
                total -= plane
    return result


def _window_sums(plane: np.ndarray) -> np.ndarray:
    return running(np.add, running(np.add, plane, _WINDOW, 0), _WINDOW, 1)
