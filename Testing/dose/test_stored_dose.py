import numpy as np
import pydicom
import pytest

from cbct_correction import CBCTError
from cbct_correction.dose.stored_dose import course_dose
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.rtdose import write_dose
from cbct_correction.io.dicom.rtplan import read_plan
from cbct_correction.options.correction import EquipmentOptions
from support.plans import beam_item, centred_grid, plan_of

PLAN = read_plan(plan_of(beam_item(), beam_item(), fractions=30, BeamDose=1))


@pytest.fixture
def highest_gy(tmp_path):
    def instance(kind, gy, beam=None):
        image = centred_grid((2, 2, 2), 3).image(np.full((2, 2, 2), gy, np.float32))
        plan = dataset(SOPClassUID=pydicom.uid.RTPlanStorage, SOPInstanceUID="2.25.3")
        write_dose(image, dataset(SeriesNumber=1), plan, "", EquipmentOptions(), tmp_path / "dose.dcm")
        made = pydicom.dcmread(tmp_path / "dose.dcm")
        made.DoseSummationType = kind
        group = dataset(ReferencedFractionGroupNumber=1, ReferencedBeamSequence=[dataset(ReferencedBeamNumber=beam)])
        made.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence = [group]
        return made

    return lambda *parts: (dose := course_dose([instance(*part) for part in parts], PLAN)) and round(dose[0, 0, 0], 2)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([("BEAM", 30, 1), ("BEAM", 30, 2), ("PLAN", 63)], 63),
        ([("BEAM", 30, 1), ("BEAM", 33, 2)], 63),
        ([("BEAM_SESSION", 1, 1), ("BEAM_SESSION", 1.1, 2)], 63),
        ([("FRACTION", 63)], 63),
        ([("FRACTION", 2.1)], 63),
        ([("BEAM", 30, 1)], None),
        ([("MULTI_PLAN", 80)], None),
    ],
)
def test_the_dose_is_that_of_all_beams_and_all_fractions(highest_gy, parts, expected):
    assert highest_gy(*parts) == expected


def test_two_doses_of_one_plan_are_not_added(highest_gy):
    with pytest.raises(CBCTError, match="several RT Doses"):
        highest_gy(("PLAN", 60), ("PLAN", 61))
