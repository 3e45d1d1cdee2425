"""Each effect, alone, does to a water cylinder what it does in a real scanner."""

import numpy as np
import pytest
import torch

from cbct_correction.simulation.physics import projector
from cbct_correction.simulation.physics.detector import Beam
from cbct_correction.simulation.physics.field import Field
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.shading import reconstruction_error

GRID = Grid.centred(torch.zeros(1), projector.SIZE, projector.PIXEL_MM)
WATER = GRID.ellipsoid((0, 0, 0), (np.inf, 140, 140))
WIDE = Field(480)
FIELDS = [WIDE, Field(480, half_fan=True), Field(480, short_scan=True)]


def error_hu(beam, field=WIDE, **options):
    return 1000 * reconstruction_error(WATER, field, beam, np.random.default_rng(0), **options)


def ring(image, inner_mm, outer_mm):
    return image[(GRID.radius >= inner_mm) & (GRID.radius < outer_mm)]


def test_a_ray_through_the_centre_sees_the_cylinders_diameter():
    assert projector.project(WATER)[:, 0, 63:65].mean() == pytest.approx(280 * projector.WATER_PER_MM, rel=0.005)


@pytest.mark.parametrize("field", FIELDS)
def test_an_off_centre_object_is_reconstructed_in_place_with_every_weighting(field):
    rod = GRID.ellipsoid((0, 40, -70), (np.inf, 50, 80))
    weights = field.ray_weights(projector.ANGLES, projector.COLUMNS_MM)
    image = projector.reconstruct(weights * projector.project(rod))
    assert (image - rod)[GRID.ellipsoid((0, 40, -70), (np.inf, 40, 68)) == 1].abs().mean() < 0.01


@pytest.mark.parametrize("field", FIELDS)
def test_an_ideal_scanner_adds_nothing(field):
    assert error_hu(Beam(), field).abs().max() < 1


@pytest.mark.parametrize("beam", [Beam(scatter=0.05), Beam(hardening=0.02)])
def test_scatter_and_beam_hardening_cause_cupping(beam):
    error = error_hu(beam)
    assert ring(error, 0, 30).mean() < ring(error, 100, 130).mean() - 30 < -30


def test_a_bow_tie_reduces_scatter_and_its_sag_draws_a_crescent():
    plain, filtered = (ring(error_hu(Beam(scatter=0.05, bow_tie=thickness)), 0, 30).mean() for thickness in (0, 2))
    assert plain + 50 < filtered < 0
    assert ring(error_hu(Beam(bow_tie=2, bow_tie_sag_mm=3)), 0, 130).std() > 3


def test_saturation_darkens_the_skin():
    error = error_hu(Beam(saturation=0.2))
    assert ring(error, 125, 138).mean() < ring(error, 0, 30).mean() - 100


def test_noise_falls_with_the_root_of_the_dose():
    low, high = (ring(error_hu(Beam(photons=photons)), 0, 100).std() for photons in (1e5, 1e7))
    assert low / high == pytest.approx(10, rel=0.05)


def test_truncation_gives_a_bright_or_a_dark_rim_as_the_extension_is_short_or_long():
    short, long = (ring(error_hu(Beam(), Field(220, extension_mm=mm)), 98, 108).mean() for mm in (10, 200))
    assert long < -50 < 50 < short


def test_a_wrongly_weighted_short_scan_is_uneven():
    error = ring(error_hu(Beam(), FIELDS[2], arc_error=0.3), 100, 130)
    assert error.max() - error.min() > 20
