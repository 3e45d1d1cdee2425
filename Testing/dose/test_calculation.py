import numpy as np
import pytest

from cbct_correction.dose.cautions import Cautions
from cbct_correction.dose.dvh import SampledStructure
from cbct_correction.io.dicom.attributes import dataset
from support.plans import beam_item, box, calculation_of, plan_of, water_cylinder


def test_both_images_get_the_plans_couch_and_only_its_own_beam_gets_a_bolus():
    structures = [
        box((-90, 90), (94, 116), kind="support", density=0.1),
        box((-100, 100), (90, 120), kind="support", density=0.5),
        box((-30, 30), (-90, -70), kind="bolus", number=7),
    ]
    beams = [
        beam_item(BeamName="Bare"),
        beam_item(BeamName="Bolus", ReferencedBolusSequence=[dataset(ReferencedROINumber=7)]),
        beam_item(BeamName="Couch", first={"GantryAngle": 180}),
    ]
    calculation, today = calculation_of(plan_of(*beams), structures), water_cylinder(75)
    today.hu[:, 44:46] = 0  # the board of another scanner
    depths = calculation.depths(calculation.anatomy(today))
    found = [depths[name][key] for name in ("Bare", "Bolus", "Couch") for key in ("planned", "today")]
    assert found == pytest.approx([80, 75, 90, 90, 86.2, 81.2], abs=0.6)


@pytest.mark.parametrize(
    ("hu", "half_width", "x", "expected"),
    [
        (0, 1, (-10, 10), []),
        (0, 1, (55, 75), ["in the outer 10 mm"]),
        (-1000, 2, (10, 30), ["in or beside a cavity"]),
        (-750, 8, (30, 50), ["in or beside lung"]),
    ],
)
def test_a_target_is_flagged_where_a_pencil_beam_is_wrong(hu, half_width, x, expected):
    ct = water_cylinder()
    ct.hu[:, 24 - half_width : 24 + half_width, 24 - half_width : 24 + half_width] = hu
    anatomy = calculation_of(plan_of(beam_item()), ct=ct).ct
    points = SampledStructure.of(box(x, (-10, 10), (-60, 10)), anatomy).points_mm
    found = Cautions(anatomy, np.zeros(anatomy.grid.shape)).of(points, "target")
    assert [caution.partition(" ")[2] for caution in found] == expected
