"""What a scanner adds to a moving patient: shading from its beam and field, streaks, rings and noise.

Only the error of the projections is reconstructed, so that few views suffice and the anatomy keeps all its detail.
"""

import torch
from torch import Tensor

from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.field import SOURCE_TO_AXIS_MM, Field
from cbct_correction.simulation.fast.patients import Patients
from cbct_correction.simulation.fast.projector import Projector
from cbct_correction.simulation.fast.tissues import mean_over
from cbct_correction.simulation.physics.detector import Beam, expose, read_out
from cbct_correction.simulation.physics.grid import gaussian_matrix


def random_beam(draws: Draws) -> Beam:
    return Beam(
        hardening=draws.uniform(-0.008, 0.02),
        bow_tie=draws.uniform(1, 2.5) * draws.chance(0.65),
        bow_tie_width_mm=draws.uniform(70, 170),
        bow_tie_sag_mm=draws.normal(0, 1.2),
        scatter=draws.log_uniform(0.01, 0.25),
        scatter_width_mm=draws.uniform(40, 160),
        scatter_removed=draws.uniform(0.4, 1.15) * draws.chance(0.5),
        saturation=draws.either(0.35, draws.log_uniform(0.25, 1), 1.0),
        lag=draws.uniform(0, 0.02) * draws.chance(0.3),
    )


def acquire(
    patients: Patients, beam: Beam, field: Field, severity: Tensor, draws: Draws, streaks: bool = True
) -> tuple[Tensor, Tensor]:
    """The patient averaged over the scan, and what the scanner adds to that.

    `severity` scales the shading. Without `streaks` there is shading alone.
    """
    grid, projector = draws.grid, Projector(draws.grid)
    gantry, lit = projector.angles + draws.uniform(0, 2 * torch.pi), field.lit(grid.x)
    ideal = field.ray_weights(gantry, grid.x)
    used = field.ray_weights(gantry, grid.x, arc_error=severity * draws.normal(0, 0.12) * streaks)

    phase, share = _phase_of_movement(projector.angles, draws), ideal.mean(3, keepdim=True)
    mean_phase = mean_over(phase, share)
    density = (patients.density + mean_phase * patients.movement).clamp_(min=0)
    true = seen = projector.project(density)
    if streaks:
        seen = true + (phase - mean_phase) * projector.project(patients.movement)
        seen = _misaligned(seen, field, projector.angles, draws).clamp_(min=0)

    exposure = expose(seen, grid.x, gantry, lit, beam)
    reported = torch.lerp(seen, field.extend(read_out(exposure, lit, beam), grid), severity)
    if streaks:
        reported += (_quantum_noise(exposure.signal, lit, projector, draws) + _rings(draws)) * lit
        reported += _dark_bands(density, projector, draws) + _view_aliasing(true, projector, draws)
    return density, projector.reconstruct(used * reported - ideal * true)


def _phase_of_movement(angles: Tensor, draws: Draws) -> Tensor:
    """From 0 to 1 in each view: breathing, or a few sudden changes."""
    breathing = torch.cos(angles * draws.uniform(2, 10) + draws.uniform(0, 4) + 0.3 * draws.wave(angles, 5)) ** 4
    course = draws.either(0.5, draws.wave(angles, 2), draws.wave(angles, 7))
    return draws.either(0.35, breathing, torch.sigmoid(draws.log_uniform(2, 20) * (course - 0.3)))


def _misaligned(integrals: Tensor, field: Field, angles: Tensor, draws: Draws) -> Tensor:
    """A swaying gantry or patient, and the slant of the rays far from the cone's central plane."""
    grid, shifted = draws.grid, integrals.clone()
    sway_mm = draws.chance(0.5) * draws.log_uniform(0.1, 1.6) * draws.wave(angles, 12)
    shifted[..., 1:-1] += sway_mm / grid.pixel_mm * (integrals[..., 2:] - integrals[..., :-2]) / 2
    cone_angle = (field.along(grid) * field.half_length_mm / SOURCE_TO_AXIS_MM).transpose(1, 2)
    slant_mm = draws.chance(0.4) * draws.uniform(0, 8) * cone_angle * draws.wave(angles, 3) * (1 + grid.x / 150)
    shifted[:, :, 1:-1] += slant_mm[:, :, 1:-1] / grid.slice_mm * (integrals[:, :, 2:] - integrals[:, :, :-2])
    return shifted


def _quantum_noise(signal: Tensor, lit: Tensor, projector: Projector, draws: Draws) -> Tensor:
    """Strongest where few photons arrive, and shared between neighbouring pixels as in a scintillator."""
    grain = draws.noise(*signal.shape[1:])
    grain = grain + draws.uniform(0, 0.7) * grain.roll(1, 3) + draws.uniform(0, 0.4) * grain.roll(1, 2)
    spread = signal.clamp(min=1e-6).rsqrt_()
    spread = (spread / mean_over(spread, lit.expand_as(spread))).clamp_(max=8)
    return grain * spread * (draws.log_uniform(0.003, 0.12) / draws.grid.pixel_mm / projector.noise_gain)


def _rings(draws: Draws) -> Tensor:
    """Detector pixels whose gain is a little off."""
    depth, _, size = draws.grid.shape
    flaws = draws.noise(1, depth, size) * draws.uniform() + draws.noise(1, 1, size)
    return flaws**3 * draws.chance(0.3) * draws.log_uniform(1e-4, 1.5e-3)


def _dark_bands(density: Tensor, projector: Projector, draws: Draws) -> Tensor:
    """The beam hardens more in bone and metal than in water."""
    dense = projector.project((density - 1.15).clamp_(min=0))
    return -draws.chance(0.7) * draws.log_uniform(0.03, 0.5) * dense**2 / (1 + 2 * dense)


def _view_aliasing(integrals: Tensor, projector: Projector, draws: Draws) -> Tensor:
    """Too few views leave fine streaks. Weighting alternate views up and down does the same."""
    pixel_mm = draws.grid.pixel_mm
    detail = integrals - integrals @ gaussian_matrix(integrals.shape[3], 5 / pixel_mm, draws.device)
    strength = draws.chance(0.3) * draws.uniform(0, 1.6) / pixel_mm
    return detail * (torch.sin(projector.angles * projector.views) * strength)
