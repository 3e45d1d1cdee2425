import numpy as np
import pytest

from cbct_correction.dose.beams.fluence import fields_of
from cbct_correction.dose.beams.pencil_beam import calculate
from cbct_correction.dose.grids import values_within
from support.plans import beam, centred_grid, depth_doses, dose_in_water

LEFT, BACK, HEAD = np.eye(3)
RIGHT, FRONT, FEET = -np.eye(3)
ISOCENTRE = np.array([20.0, -30.0, 40.0])


# Worked out by hand from IEC 61217: where the source is, and where the X2 and Y2 jaws open, in the patient's terms.
@pytest.mark.parametrize(
    ("position", "gantry", "collimator", "couch", "source", "x2", "y2"),
    [
        ("HFS", 0, 0, 0, FRONT, LEFT, HEAD),
        ("HFS", 90, 0, 0, LEFT, BACK, HEAD),
        ("HFS", 180, 0, 0, BACK, RIGHT, HEAD),
        ("HFS", 0, 90, 0, FRONT, HEAD, RIGHT),
        ("HFS", 0, 0, 90, FRONT, FEET, LEFT),
        ("HFS", 0, 90, 90, FRONT, LEFT, HEAD),  # Equal angles of couch and collimator cancel at gantry 0.
        ("HFS", 90, 0, 270, HEAD, BACK, RIGHT),  # the vertex field
        ("HFP", 0, 0, 0, BACK, RIGHT, HEAD),
        ("HFP", 90, 90, 0, RIGHT, HEAD, BACK),
        ("FFS", 0, 0, 0, FRONT, RIGHT, FEET),
        ("FFS", 90, 0, 270, FEET, BACK, LEFT),
        ("FFP", 0, 0, 0, BACK, LEFT, FEET),
        ("FFP", 270, 270, 0, RIGHT, HEAD, BACK),
    ],
)
def test_an_asymmetric_field_lands_where_iec_61217_puts_it(position, gantry, collimator, couch, source, x2, y2):
    angles = {"GantryAngle": gantry, "BeamLimitingDeviceAngle": collimator, "PatientSupportAngle": couch}
    field = beam(position, x=(25, 55), y=(0, 30), first=angles | {"IsocenterPosition": ISOCENTRE.tolist()})
    grid = centred_grid((21, 21, 21), 8, ISOCENTRE)
    dose = dose_in_water(field, grid)
    lit = dose > 0.25 * dose.max()
    centre = np.average(grid.positions(np.argwhere(lit)), 0, dose[lit]) - ISOCENTRE
    assert (centre @ x2, centre @ y2) == pytest.approx((40, 15), abs=1.5)
    assert centre @ source > 5


@pytest.mark.parametrize(("energy", "published"), [(6, (67.5, 39.3)), (10, (73.0, 45.6))])
def test_the_depth_dose_in_water_is_that_of_a_typical_linac(energy, published):
    highest_gy, percentages = depth_doses(energy)
    assert highest_gy == pytest.approx(1, abs=0.01)
    assert percentages == pytest.approx(published, abs=1.5)


def test_a_cavity_raises_the_dose_behind_itself_and_not_beside_itself():
    grid = centred_grid((15, 21, 21), 8)
    density = np.ones(grid.shape, np.float32)
    density[:, 4:9, 12:] = 0
    fields, points = fields_of([beam(x=(-60, 60))], 10), np.array([[40, 40, 0], [-40, 40, 0]])
    behind, beside = values_within(calculate(fields, density, grid), grid, points)
    assert behind / beside == pytest.approx(0.825 / 0.705, abs=0.03)  # typical TMRs at 84 and 124 mm


def test_the_environment_does_not_change_the_machine(monkeypatch):
    grid = centred_grid((9, 9, 9), 8)
    before = dose_in_water(beam(), grid)
    monkeypatch.setenv("MEAN_PHOTON_ENERGY_MEV", "1")
    assert np.array_equal(dose_in_water(beam(), grid), before)
