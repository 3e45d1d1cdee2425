import numpy as np
import pytest

from cbct_correction.dose.grids import values_within
from cbct_correction.dose.planned import PlannedDose, scale_to_beam_doses
from cbct_correction.image.grid import resample
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.rtplan import read_plan
from support.plans import beam_item, calculation_of, centred_grid, plan_of, water_cylinder

FIELD = {"x": (10, 60), "y": (-20, 20)}
IN_FIELD = np.array([[35.0, 0, 0]])


@pytest.fixture(scope="module")
def engine():
    calculation = calculation_of(plan_of(beam_item(**FIELD)))
    return calculation, calculation.dose(calculation.ct)


def stored(engine, grid=None, mirrored=False):
    """As a planning system would: 30 times the engine's dose, on its own grid, and only inside the body."""
    calculation, dose = engine
    grid = grid or centred_grid((25, 45, 45), 4)
    gy = 30 * np.nan_to_num(resample(dose, calculation.grid, grid)) * calculation.ct.inside(grid)
    return PlannedDose.from_planning_system(grid.image(gy[..., ::-1].copy() if mirrored else gy), dose, calculation.ct)


def test_unchanged_anatomy_keeps_the_planned_dose(engine):
    planned = stored(engine)
    assert planned.scale == pytest.approx(30, rel=0.001)
    assert planned.today(engine[1]) == pytest.approx(planned.gy, abs=1e-4)


@pytest.mark.parametrize("grid", [None, centred_grid((5, 9, 9), 3, IN_FIELD[0])], ids=["whole", "small"])
def test_new_tissue_and_tissue_beyond_the_stored_grid_get_the_engines_dose(engine, grid):
    calculation, planned = engine[0], stored(engine, grid)
    grown = calculation.dose(calculation.anatomy(water_cylinder(100)))
    points = np.array([[35, -78, 0], [35, 0, 0], [35, 50, 0]])
    expected = 30 * values_within(grown, calculation.grid, points)
    assert values_within(planned.today(grown), planned.grid, points) == pytest.approx(expected, rel=0.02)


def test_a_dose_that_the_beams_cannot_have_given_is_not_changed_by_them(engine):
    assert stored(engine, mirrored=True).scale == 0


@pytest.mark.parametrize(
    ("use", "targets", "expected_gy"),
    [
        ({"BeamDose": 2, "BeamDoseSpecificationPoint": [35, 0, 0]}, [], 20),
        ({"BeamDose": 2}, [IN_FIELD], 20),
        ({"BeamDose": 2, "BeamDoseSpecificationPoint": [-35, 0, 0]}, [IN_FIELD], 20),
        ({}, [IN_FIELD], 8.1),  # 1000 MU at a TMR of 0.83 and an output factor of 0.95, calibrated at 101.5 cm
    ],
    ids=["at their point", "in the target", "point outside the field", "monitor units alone"],
)
def test_without_a_stored_dose_the_engine_is_scaled_to_the_beam_doses(engine, use, targets, expected_gy):
    calculation, dose = engine
    plan = read_plan(plan_of(beam_item(**FIELD), fractions=10, **use))
    scale, _ = scale_to_beam_doses(plan, lambda beams: 10 * dose, calculation.grid, targets)
    assert scale * 10 * values_within(dose, calculation.grid, IN_FIELD) == pytest.approx([expected_gy], abs=0.3)


def test_a_dose_reference_point_gets_its_share_of_the_beam_dose():
    share = [dataset(ReferencedDoseReferenceNumber=2, CumulativeDoseReferenceCoefficient=0.9)]
    header = plan_of(beam_item(later=[{"ReferencedDoseReferenceSequence": share}]), fractions=10, BeamDose=2)
    header.DoseReferenceSequence = [dataset(DoseReferenceNumber=2, DoseReferencePointCoordinates=[1, 2, 3])]
    assert read_plan(header).beams[0].dose_point == ((1, 2, 3), 18)
