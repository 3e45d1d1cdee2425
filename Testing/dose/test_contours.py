import numpy as np
import pytest

from cbct_correction.dose.contours import carry_contours
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Structure
from support.bodies import GRID, X, Y, Z, ball, body, rigid
from support.deforming import bulge, deformed, textured

CT, EVERYWHERE = textured(), np.ones(GRID.shape, bool)
ORGAN, TARGET = ball((0, 0, 0), 24), ball((5, 0, 0), 15)


def carried(today_hu, measured=EVERYWHERE, targets="rigid", **masks):
    """By kind, what became of a structure of that kind."""
    planned = [Structure.from_mask(kind, mask, GRID, kind=kind, colour=(1, 2, 3)) for kind, mask in masks.items()]
    scans = (Scan(hu.astype(np.int16), GRID) for hu in (CT, today_hu))
    return dict(zip(masks, carry_contours(planned, *scans, measured, targets), strict=True))


def dice(one, truth):
    mask = one.structure.mask(GRID)
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


def test_an_organ_deforms_and_a_target_moves_with_it_but_keeps_its_shape():
    field = bulge((6, -8, 0), width_mm=40)
    found = carried(deformed(CT, field), organ=ORGAN, target=TARGET, support=Y > 100, bolus=ball((0, -95, 0), 9))
    assert [(one.how, one.doubt) for one in found.values()] == [("deformed", ""), ("rigid", ""), *[("copied", "")] * 2]
    assert dice(found["organ"], deformed(ORGAN, field) > 0.5) > 0.93
    assert dice(found["target"], deformed(TARGET, field) > 0.5) > 0.9
    assert found["target"].structure.mask(GRID).sum() == pytest.approx(TARGET.sum(), rel=0.05)
    assert dice(found["support"], Y > 100) == 1
    assert (found["organ"].structure.colour, found["organ"].structure.kind) == ((1, 2, 3), "organ")


@pytest.mark.parametrize(
    ("targets", "how", "moves"), [("rigid", "rigid", 1), ("deform", "deformed", 1), ("fixed", "copied", 0)]
)
def test_a_target_follows_a_patient_who_lies_shifted_unless_it_is_fixed(targets, how, moves):
    (one,) = carried(np.roll(CT, (1, -2, 6), (0, 1, 2)), abs(Z) < 28, targets, target=TARGET).values()
    assert one.how == how
    assert dice(one, np.roll(TARGET, np.multiply((1, -2, 6), moves), (0, 1, 2))) > 0.98


def test_after_a_loss_of_weight_the_body_is_drawn_anew_and_the_organs_stay():
    thinner = body(half_width_mm=108, gas_mm=None) > -500
    found = carried(np.where(thinner, CT, -1000), body=CT > -500, organ=ORGAN)
    assert found["body"].how == "drawn anew"
    assert dice(found["body"], thinner) > 0.99
    assert dice(found["organ"], ORGAN) > 0.98


def test_a_structure_that_matches_nothing_today_is_copied_with_the_patient_and_marked():
    today = np.roll(np.where(ball((0, 0, 0), 27), -950, CT), 3, axis=2)
    (one,) = carried(today, organ=ORGAN).values()
    assert one.how == "copied"
    assert "matches nothing" in one.doubt and one.doubt in one.structure.description
    assert dice(one, Structure.from_mask("", ORGAN, GRID).moved(rigid(shift_mm=(9, 0, 0))).mask(GRID)) > 0.95


def test_what_the_scan_does_not_show_is_marked():
    found = carried(CT, X < -8, organ=ORGAN, other=ball((60, 0, 0), 12))
    assert [one.how for one in found.values()] == ["deformed", "copied"]
    assert all("outside today's scan" in one.doubt for one in found.values())
