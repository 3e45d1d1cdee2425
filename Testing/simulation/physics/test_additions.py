import numpy as np
import pytest

from cbct_correction.simulation.physics import additions
from cbct_correction.simulation.physics.grid import Grid, centred_axis
from cbct_correction.simulation.physics.phantoms import torso

GRID = Grid.centred(centred_axis(8, 6.0), 128, 4.0)
TORSO = torso(GRID)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_the_couch_lies_behind_the_patient(rng):
    added = additions.add_couch(TORSO, GRID, rng) > TORSO
    assert GRID.y.expand(GRID.shape)[added].min() > 108


def test_the_mask_lies_in_air(rng):
    assert TORSO[additions.add_mask(TORSO, rng) > TORSO].max() < 0.05


def test_metal_is_denser_than_the_tissue_it_replaces(rng):
    assert (additions.add_metal(TORSO, GRID, rng) - TORSO).max() > 0.5


def test_lesions_change_only_where_they_say(rng):
    density, where = additions.add_lesions(TORSO, GRID, rng, 2)
    assert (density == TORSO)[where == 0].all()
    assert (density - TORSO).abs().max() > 0.02
