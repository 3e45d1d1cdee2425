"""What happens to X-rays between tube and detector. Projections are [view, row, column]."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cbct_correction.simulation.physics.grid import gaussian_matrix, log_uniform, noise


@dataclass(frozen=True)
class Beam:
    """The defaults are an ideal scanner. Lengths are at the isocentre."""

    hardening: float = 0.0
    """Loss of attenuation per squared line integral; negative where the scanner over-corrects."""
    bow_tie: float = 0.0
    """Line integral of the bow-tie filter at its thickest."""
    bow_tie_width_mm: float = 120.0
    bow_tie_sag_mm: float = 0.0
    """How far gravity moves the filter from where it was calibrated."""
    scatter: float = 0.0
    scatter_width_mm: float = 80.0
    scatter_removed: float = 0.0
    """Share that the scanner's own, cruder estimate takes away again."""
    saturation: float = 1.0
    """The highest intensity that the detector can tell, as a share of the open beam."""
    lag: float = 0.0
    photons: float = np.inf

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Beam":
        return cls(
            hardening=rng.uniform(-0.008, 0.02),
            bow_tie=rng.uniform(1, 2.5) * (rng.random() < 0.65),
            bow_tie_width_mm=rng.uniform(70, 170),
            bow_tie_sag_mm=rng.normal(0, 1.2),
            scatter=log_uniform(rng, 0.01, 0.25),
            scatter_width_mm=rng.uniform(40, 160),
            scatter_removed=rng.uniform(0.4, 1.15) * (rng.random() < 0.5),
            saturation=log_uniform(rng, 0.25, 1) if rng.random() < 0.35 else 1,
            lag=rng.uniform(0, 0.02) * (rng.random() < 0.3),
            photons=log_uniform(rng, 2e5, 2e7),
        )


def measure(
    integrals: Tensor, columns_mm: Tensor, angles: Tensor, lit: Tensor, beam: Beam, rng: np.random.Generator
) -> Tensor:
    """The line integrals that the scanner reports, given the true ones. `lit` marks the columns in the beam."""
    hardened = integrals - beam.hardening * integrals**2
    calibrated = _open_beam(columns_mm, beam)
    incident = _open_beam(columns_mm + beam.bow_tie_sag_mm * torch.cos(angles + rng.uniform(0, 2 * np.pi)), beam)
    primary = incident * torch.exp(-hardened)
    scatter = _scatter(primary * hardened * lit, float(columns_mm[1] - columns_mm[0]), beam)
    signal = primary + scatter
    if beam.lag:
        signal = torch.lerp(signal, _earlier_views(signal), beam.lag)
    if np.isfinite(beam.photons):
        signal += (signal / beam.photons).sqrt_() * noise(rng, *signal.shape)
    signal = signal.clamp_(1e-6, beam.saturation)
    if beam.scatter_removed:
        estimate = torch.lerp(scatter, scatter[..., lit].mean(2, keepdim=True), 0.3)
        signal = torch.maximum(signal - beam.scatter_removed * estimate, torch.minimum(signal, 0.6 * primary + 1e-6))
    return torch.log(calibrated.clamp(max=beam.saturation) / signal)


def _open_beam(columns_mm: Tensor, beam: Beam) -> Tensor:
    return torch.exp(-beam.bow_tie * torch.tanh((columns_mm / beam.bow_tie_width_mm) ** 2))


def _scatter(sources: Tensor, column_mm: float, beam: Beam) -> Tensor:
    """Kernel superposition: each ray scatters in proportion to its intensity and its path through the body."""
    spread = torch.lerp(sources, sources.mean(1, keepdim=True), 0.7)
    return beam.scatter * spread @ gaussian_matrix(sources.shape[2], round(beam.scatter_width_mm / column_mm))


def _earlier_views(signal: Tensor) -> Tensor:
    views = len(signal)
    age = (torch.arange(views)[:, None] - torch.arange(views)) % views
    weights = torch.exp(-8 * age / views)
    return torch.tensordot(weights / weights[0].sum(), signal, 1)
