"""Notices a scan that is unlike anything a model learnt from, by limits that lie beyond the simulator's range."""

from torch import Tensor

_SOLID = 0.6
_LEAST_AREA_PIXELS = 100
_GAINS = (0.66, 2.3)
_LEAST_SOFT_SHARE = 0.45
_MOST_ROUGHNESS = 0.12
"""The median step in density between neighbouring pixels. The noisiest of 35 real scans has 0.08."""


def unfamiliarity_note(seen: Tensor, corrected: Tensor) -> str:
    """A sentence that says what is strange, or nothing. Both volumes are density on the network's grid."""
    reason = _reason(seen, corrected)
    return reason and f"This scan is unlike those the model was trained on: {reason}. Do not rely on the result."


def _reason(seen: Tensor, corrected: Tensor) -> str:
    body = corrected > _SOLID
    if body.sum((1, 2)).max() < _LEAST_AREA_PIXELS:
        return "what it shows is too small or too faint to be a patient"
    tissue = corrected[body]
    gain = float((tissue / seen[body]).median())
    if not _GAINS[0] <= gain <= _GAINS[1]:
        return f"its density had to be multiplied by {gain:.2g}"
    if ((tissue - 1).abs() < 0.2).float().mean() < _LEAST_SOFT_SHARE:
        return "little of it reads as soft tissue, even after the correction"
    if corrected.diff()[body[..., 1:]].abs().median() > _MOST_ROUGHNESS:
        return "it is far noisier"
    return ""
