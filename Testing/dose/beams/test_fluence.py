import numpy as np
import pytest

from cbct_correction.dose.beams.fluence import fields_of
from cbct_correction.io.dicom.attributes import dataset
from support.plans import beam, positions

EDGES = (-40, -10, 0, 2.5, 40)


def fluence_at(one, *points):
    """In MU, at (X, Y) of the gantry's system."""
    (field,) = fields_of([one], 10)
    half = len(field.fluence_mu) // 2
    return [float(field.fluence_mu[half + y, half + x]) for x, y in points]


def moved(**devices):
    return {"BeamLimitingDevicePositionSequence": positions(**devices)}


def test_leaves_of_any_width_open_where_they_stand_and_leak_inside_the_jaws():
    shaped = beam(x=(-45, 45), leaves={"MLCX": (EDGES, [[-30, 0, 0, 10], [-10, 0, 0, 60]])})
    found = fluence_at(shaped, (-20, -25), (20, -25), (20, 20), (-20, 20), (55, 20))
    assert found == pytest.approx([100, 1, 100, 1, 0], abs=0.01)


def test_leaves_can_move_along_y():
    shaped = beam(leaves={"MLCY": (EDGES, [[10, 0, 0, 0], [30, 0, 0, 0]])})
    assert fluence_at(shaped, (-25, 20), (20, -25)) == pytest.approx([100, 1], abs=0.01)


def test_two_layers_pass_only_what_both_leave_open():
    layers = {"MLCX1": ((-40, 40), [-40, 10]), "MLCX2": ((-45, 0, 45), [[-10, -40], [40, 40]])}
    found = fluence_at(beam(leaves=layers), (0, -20), (-25, -20), (-25, 20), (25, 20))
    assert found == pytest.approx([100, 0, 100, 0], abs=0.05)


def test_step_and_shoot_gives_nothing_while_the_leaves_move():
    later = [{"CumulativeMetersetWeight": 3}, {"CumulativeMetersetWeight": 3} | moved(MLCX=[20, 40])]
    stepped = beam(leaves={"MLCX": ((-40, 40), [-40, -20])}, later=[*later, {"CumulativeMetersetWeight": 4}])
    assert fluence_at(stepped, (-30, 0), (0, 0), (30, 0)) == pytest.approx([75.25, 1, 25.75], abs=0.01)


def test_a_sliding_window_is_even_between_its_control_points():
    sliding = beam(leaves={"MLCX": ((-40, 40), [-50, -40])}, later=[moved(MLCX=[50, 60])])
    assert fluence_at(sliding, (-30, 0), (0, 0), (30, 0)) == pytest.approx([10.9] * 3, abs=0.01)


def test_an_arc_of_two_control_points_is_spread_evenly():
    fields = fields_of([beam(first={"GantryAngle": 180, "GantryRotationDirection": "CW"})], 30)
    assert [field.fluence_mu.max() for field in fields] == pytest.approx([100 / 12] * 12, rel=1e-4)
    assert np.mean([field.axes[:, 2] for field in fields], 0) == pytest.approx([0, 0, 0], abs=1e-6)


def test_an_unflattened_beam_is_peaked():
    mode = [dataset(FluenceMode="NON_STANDARD", FluenceModeID="FFF")]
    found = fluence_at(beam(x=(-120, 120), PrimaryFluenceModeSequence=mode), (0, 0), (100, 0))
    assert found == pytest.approx([100, 77], abs=1)
