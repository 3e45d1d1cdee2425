"""Ohnesorge's correction of projections that the panel's edge cuts off."""

import numpy as np


def extended(rows: np.ndarray, added: int) -> np.ndarray:
    """Lengthens the last axis at both ends, by mirroring it through its end value and fading that out.

    The extension stops where it reaches zero. RTK's own goes on below zero, which brightens a body that was never cut.
    """
    fade = (np.cos(np.linspace(0, np.pi / 2, added + 2)[1:-1]) ** 0.75).astype(rows.dtype)

    def beyond(inwards: np.ndarray) -> np.ndarray:
        mirrored = 2 * inwards[..., :1] - inwards[..., 1 : added + 1]
        return mirrored * np.logical_and.accumulate(mirrored > 0, axis=-1) * fade

    return np.concatenate([beyond(rows)[..., ::-1], rows, beyond(rows[..., ::-1])], axis=-1)
