import numpy as np
import pytest
import torch

from cbct_correction.models.phantom_shading import is_phantom, phantom_fields
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso

GRID = Grid.centred(2, 6.0, 96, 4.0)
PHANTOM = sum(density * GRID.ellipsoid((0, 0, 0), (np.inf, mm, mm)) for density, mm in ((1, 100), (0.08, 40)))
PHANTOM = PHANTOM.expand(GRID.shape)


def test_a_cylinder_is_a_phantom_and_a_torso_is_not():
    assert is_phantom(PHANTOM)
    assert not is_phantom(torso(GRID))


@pytest.mark.parametrize("cupping", [0, 0.015, 0.05, 0.1])
def test_cupping_is_removed_and_a_denser_core_stays_whatever_the_network_doubts(cupping):
    scan = PHANTOM * (1 - cupping * (1 - (GRID.radius / 100) ** 2))
    fields = phantom_fields(scan, torch.full((2, *GRID.shape), 0.02))
    assert (scan * fields[0].exp() - PHANTOM)[PHANTOM > 0.9].abs().mean() < 0.004


def test_the_network_is_believed_about_a_level_that_is_far_off():
    fields = torch.full((2, *GRID.shape), 0.2)
    assert torch.equal(phantom_fields(0.8 * PHANTOM, fields), fields)
