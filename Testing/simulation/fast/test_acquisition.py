"""Each effect, alone, does to a water cylinder what it does in a real scanner."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from cbct_correction.simulation.fast.acquisition import acquire
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.field import Field
from cbct_correction.simulation.fast.patients import Patients
from cbct_correction.simulation.fast.projector import Projector
from cbct_correction.simulation.physics.detector import WATER_PER_MM, Beam
from cbct_correction.simulation.physics.grid import Grid

GRID = Grid.centred(1, 6.0, 64, 8.0)
PROJECTOR = Projector(GRID)
WATER = GRID.ellipsoid((0, 0, 0), (np.inf, 140, 140))[None]
ONE = torch.ones(1, 1, 1, 1)


def field_of(diameter_mm, short_scan=False, extension_mm=60):
    field = Field.random(Draws(1, GRID, 0), diameter_mm)
    return replace(field, short_scan=ONE * short_scan > 0, extension_mm=ONE * extension_mm)


FULL_FAN, HALF_FAN, SHORT_SCAN = field_of(300), field_of(480), field_of(300, short_scan=True)


def error_hu(beam, field=FULL_FAN):
    return 1000 * acquire(Patients(WATER, 0 * WATER, ONE), beam, field, ONE, Draws(1, GRID, 0), streaks=False)[1][0]


def ring(image, inner_mm, outer_mm):
    return image[(GRID.radius >= inner_mm) & (GRID.radius < outer_mm)]


def test_a_ray_through_the_centre_sees_the_cylinders_diameter():
    assert PROJECTOR.project(WATER)[..., 31:33].mean() == pytest.approx(280 * WATER_PER_MM, rel=0.01)


@pytest.mark.parametrize("field", [FULL_FAN, HALF_FAN, SHORT_SCAN])
def test_an_off_centre_object_is_reconstructed_in_place_with_every_weighting(field):
    rod = GRID.ellipsoid((0, 40, -70), (np.inf, 50, 80))
    (image,) = PROJECTOR.reconstruct(field.ray_weights(PROJECTOR.angles, GRID.x) * PROJECTOR.project(rod[None]))
    assert (image - rod)[GRID.ellipsoid((0, 40, -70), (np.inf, 36, 62)) == 1].abs().mean() < 0.015


def test_the_noise_gain_is_what_white_projections_give():
    image = PROJECTOR.reconstruct(Draws(8, GRID, 0).noise(2 * PROJECTOR.views, 1, 64) / 2)
    assert image[..., 16:48, 16:48].std() == pytest.approx(PROJECTOR.noise_gain, rel=0.1)


@pytest.mark.parametrize("field", [FULL_FAN, HALF_FAN, SHORT_SCAN])
def test_an_ideal_scanner_adds_nothing(field):
    assert ring(error_hu(Beam(), field), 0, 130).abs().max() < 2  # the coarse skin touches the field's edge


@pytest.mark.parametrize("beam", [Beam(scatter=0.05), Beam(hardening=0.02)])
def test_scatter_and_beam_hardening_cause_cupping(beam):
    error = error_hu(beam)
    assert ring(error, 0, 30).mean() < ring(error, 100, 130).mean() - 30 < -30


def test_a_bow_tie_reduces_scatter_and_its_sag_draws_a_crescent():
    plain, filtered = (ring(error_hu(Beam(scatter=0.05, bow_tie=thickness)), 0, 30).mean() for thickness in (0, 2))
    assert plain + 50 < filtered < 0
    assert ring(error_hu(Beam(bow_tie=2, bow_tie_sag_mm=3), HALF_FAN), 0, 130).std() > 3


def test_saturation_darkens_the_skin():
    error = error_hu(Beam(saturation=0.2))
    assert ring(error, 125, 138).mean() < ring(error, 0, 30).mean() - 100


def test_truncation_gives_a_bright_or_a_dark_rim_as_the_extension_is_short_or_long():
    short, long = (ring(error_hu(Beam(), field_of(220, extension_mm=mm)), 98, 108).mean() for mm in (10, 200))
    assert long < -50 < 50 < short


def test_gas_that_moves_leaves_streaks_far_from_it():
    gas = GRID.ellipsoid((0, 0, 60), (np.inf, 25, 25))[None]
    still, moving = (
        acquire(Patients(WATER, -gas * moves, ONE), Beam(), HALF_FAN, 0 * ONE, Draws(1, GRID, 0))[1] for moves in (0, 1)
    )
    assert (moving - still)[(WATER == 1) & (GRID.x < 0)].abs().max() > 0.01
