"""What happens to X-rays between tube and detector. Projections are [view, row, column], or a batch of them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from cbct_correction.simulation.physics.grid import gaussian_matrix

WATER_PER_MM = 0.02
_MOST_HARDENED = 12.0
"""Beyond this line integral, in metal, the law of hardening would turn back."""


@dataclass(frozen=True)
class Beam:
    """The defaults are an ideal scanner. Lengths are at the isocentre. A tensor holds a value for each of a batch."""

    hardening: Tensor | float = 0.0
    """Loss of attenuation per squared line integral; negative where the scanner over-corrects."""
    bow_tie: Tensor | float = 0.0
    """Line integral of the bow-tie filter at its thickest."""
    bow_tie_width_mm: Tensor | float = 120.0
    bow_tie_sag_mm: Tensor | float = 0.0
    """How far gravity moves the filter from where it was calibrated."""
    scatter: Tensor | float = 0.0
    scatter_width_mm: Tensor | float = 80.0
    scatter_removed: Tensor | float = 0.0
    """Share that the scanner's own, cruder estimate takes away again."""
    saturation: Tensor | float = 1.0
    """The highest intensity that the detector can tell, as a share of the open beam."""
    lag: Tensor | float = 0.0


class Exposure(NamedTuple):
    """Intensities at the detector, as shares of the unfiltered beam."""

    signal: Tensor
    """All that it records, before any noise."""
    primary: Tensor
    scatter: Tensor
    calibration: Tensor
    """What it recorded with no patient."""


def expose(integrals: Tensor, columns_mm: Tensor, angles: Tensor, lit: Tensor, beam: Beam) -> Exposure:
    """From the true line integrals. `lit` marks the columns in the beam."""
    hardened = integrals - beam.hardening * integrals.clamp(max=_MOST_HARDENED) ** 2
    primary = _open_beam(columns_mm + beam.bow_tie_sag_mm * torch.cos(angles), beam) * torch.exp(-hardened)
    scatter = _scatter(primary * hardened * lit, columns_mm.flatten().diff()[0], beam)
    signal = primary + scatter
    signal = torch.lerp(signal, _earlier_views(signal), beam.lag)
    return Exposure(signal, primary, scatter, _open_beam(columns_mm, beam))


def read_out(exposure: Exposure, lit: Tensor, beam: Beam) -> Tensor:
    """The line integrals that the scanner reports."""
    signal, primary, scatter, calibration = exposure
    signal = signal.clamp(min=1e-6).clamp_(max=beam.saturation)
    flat = (scatter * lit).sum(-1, keepdim=True) / lit.sum(-1, keepdim=True)
    removed = beam.scatter_removed * torch.lerp(scatter, flat, 0.3)
    signal = torch.maximum(signal - removed, torch.minimum(signal, 0.6 * primary + 1e-6))
    return torch.log(calibration.clamp(max=beam.saturation) / signal)


def _open_beam(columns_mm: Tensor, beam: Beam) -> Tensor:
    return torch.exp(-beam.bow_tie * torch.tanh((columns_mm / beam.bow_tie_width_mm) ** 2))


def _scatter(sources: Tensor, column_mm: Tensor, beam: Beam) -> Tensor:
    """Kernel superposition: each ray scatters in proportion to its intensity and its path through the body."""
    spread = torch.lerp(sources, sources.mean(-2, keepdim=True), 0.7)
    kernel = gaussian_matrix(sources.shape[-1], beam.scatter_width_mm / column_mm, sources.device)
    return beam.scatter * (spread.flatten(-3, -2).unsqueeze(-3) @ kernel).view(sources.shape)


def _earlier_views(signal: Tensor) -> Tensor:
    view = torch.arange(signal.shape[-3], device=signal.device)
    weights = torch.exp(-8 * ((view[:, None] - view) % len(view)) / len(view))
    return (weights / weights[0].sum() @ signal.flatten(-2)).view(signal.shape)
