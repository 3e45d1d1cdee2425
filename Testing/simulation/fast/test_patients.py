from cbct_correction.simulation.fast import hardware, tissues
from cbct_correction.simulation.fast.disease import with_disease
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.patients import with_gas
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso

GRID = Grid.centred(4, 40.0, 96, 5.0)
TORSOS = torso(GRID).expand(8, -1, -1, -1)


def draws():
    return Draws(len(TORSOS), GRID, 0)


def test_the_couch_lies_behind_the_patient():
    added = hardware.with_couch(TORSOS, draws(), share=1) > TORSOS
    assert GRID.y.expand_as(added)[added].min() > 105


def test_a_mask_or_bolus_lies_outside_the_body():
    added = hardware.with_mask_and_bolus(TORSOS, draws()) > TORSOS
    assert added.any()
    assert not tissues.body(TORSOS)[added].any()


def test_metal_is_denser_than_bone():
    assert hardware.with_metal(TORSOS, draws(), share=1).max() > 3


def test_gas_replaces_soft_tissue_and_never_more_than_is_there():
    density, movement = with_gas(TORSOS, draws(), share=1)
    assert (density < TORSOS).any()
    assert tissues.soft_tissue(TORSOS)[density < TORSOS].all()
    assert min(density.min(), (density + movement).mean((2, 3)).min()) >= 0


def test_disease_changes_only_where_it_says():
    disease = with_disease(TORSOS, draws())
    change = disease.density - TORSOS
    assert not change[(disease.lesions == 0) & (disease.organs == 0)].any()
    assert change[disease.lesions == 1].abs().mean() > 0.04
    assert change[(disease.organs == 1) & (TORSOS < 0.3)].mean() > 0.15


def test_places_lie_where_they_are_allowed_or_say_that_there_is_none():
    allowed = (TORSOS > 0.5) & (GRID.x > 60)
    allowed[0] = False
    (place,) = draws().places(allowed, 1)
    assert place.found.flatten().tolist() == [0] + [1] * 7
    assert (place.x[1:] > 60).all()
