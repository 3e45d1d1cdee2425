import numpy as np
import pydicom
import pytest

from cbct_correction import CBCTError
from cbct_correction.dose.beams.fluence import fields_of
from cbct_correction.dose.beams.quality import refusal
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.rtplan import read_plan
from support.plans import beam, beam_item, plan_of, positions
from support.shared_data import shared_data


@pytest.mark.parametrize(
    ("name", "fractions", "energies", "flattened", "course_mu", "directions"),
    [
        ("06MV_plan", 1, {6}, True, 10_000, 1),
        ("24mm_x_20mm_rectangle", 1, {6}, True, 301.94, 1),
        ("FFF_example", 1, {6}, False, 301.94, 1),
        ("dynamic-imrt", 7, {6, 10}, True, 7 * 367, 4),
        ("vmat_example", 2, {6}, True, 2 * 316.02, 14),
    ],
)
def test_real_plans_are_read_whole(name, fractions, energies, flattened, course_mu, directions):
    plan = read_plan(pydicom.dcmread(shared_data(f"rt/{name}.dcm"), force=True))
    assert (plan.fractions, {one.energy_mv for one in plan.beams}) == (fractions, energies)
    assert {one.flattened for one in plan.beams} == {flattened}
    assert sum(one.course_mu for one in plan.beams) == pytest.approx(course_mu, abs=0.01)
    assert not refusal(plan.beams)
    assert len(fields_of(plan.beams, 10)) == directions


@pytest.mark.parametrize(
    ("angles", "direction", "expected"),
    [
        ((181, 179), "CW", (181, 539)),
        ((179, 181), "CC", (179, -179)),
        ((180, 180), "CW", (180, 540)),
        ((180, 180), "NONE", (180, 180)),
        ((358, 0, 0, 359.9, 2), "CW", (358, 360, 360, 359.9, 362)),
    ],
)
def test_the_gantry_turns_the_way_that_the_plan_says(angles, direction, expected):
    first = {"GantryAngle": angles[0], "GantryRotationDirection": direction}
    assert beam(first=first, later=[{"GantryAngle": angle} for angle in angles[1:]]).gantry == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"RadiationType": "ELECTRON"}, "uses electrons"),
        ({"NumberOfWedges": 1}, "has a wedge"),
        ({"BlockSequence": [dataset(BlockNumber=1)]}, "has a block"),
        ({"NumberOfCompensators": 1}, "has a compensator"),
        ({"ApplicatorSequence": [dataset(ApplicatorID="10mm")]}, "has a cone"),
        ({"later": [{"IsocenterPosition": [0, 0, 50]}]}, "moves the couch"),
        ({"first": {"NominalBeamEnergy": 0.2}}, "has an energy of 0.2 MV"),
    ],
)
def test_what_cannot_be_modelled_is_refused_by_name(settings, cause):
    plan = read_plan(plan_of(beam_item(BeamName="Open"), beam_item(BeamName="RAO", **settings)))
    assert f"the beam 'RAO' {cause}" in refusal(plan.beams)
    assert "Open" not in refusal(plan.beams)


def test_an_ion_plan_keeps_its_directions():
    header = plan_of(item := beam_item(RadiationType="PROTON", first={"GantryAngle": 90}))
    item.IonControlPointSequence, header.IonBeamSequence = item.ControlPointSequence, [item]
    del item.ControlPointSequence, item.BeamLimitingDeviceSequence, header.BeamSequence
    (proton,) = read_plan(header).beams
    assert "uses protons" in refusal([proton])
    assert proton.gantry[0] == 90


def test_setup_beams_do_not_count_and_every_fraction_group_does():
    header = plan_of(beam_item(), beam_item(TreatmentDeliveryType="SETUP", NumberOfBlocks=1), fractions=20)
    boost = [dataset(ReferencedBeamNumber=1, BeamMeterset=50)]
    header.FractionGroupSequence.append(dataset(NumberOfFractionsPlanned=5, ReferencedBeamSequence=boost))
    plan = read_plan(header)
    assert (plan.fractions, [one.course_mu for one in plan.beams]) == (25, [2250])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"NumberOfControlPoints": 9}, "cut short"),
        ({"first": {"IsocenterPosition": None}}, "no isocentre"),
        ({"first": {"BeamLimitingDevicePositionSequence": positions(ASYMX=(0, 1))}}, "do not match its collimators"),
        ({"leaves": {"MLCX": ((5, 0), np.zeros(2))}}, "leaf boundaries"),
        ({"later": [{}, {"CumulativeMetersetWeight": 0.5}]}, "do not rise"),
    ],
)
def test_a_damaged_beam_names_its_fault(settings, cause):
    with pytest.raises(CBCTError, match=cause):
        beam(**settings)
