"""DICOM that was loaded through Add Data. The self-tests load it through the database."""

import numpy as np
import pytest
import slicer

from cbct_correction import CBCTError
from cbct_correction.datasets.kinds import Kind
from cbct_correction.io.dicom.attributes import save
from CBCTCorrectionLib.scene.dicom import tagOf
from CBCTCorrectionLib.scene.inputs import checkGuide, checkUncorrected, kindOf, readyPlanningCt
from support.dicom import ct_slices, random_hu

HU = random_hu((24, 12, 16))


@pytest.fixture
def series(load, tmp_path):
    def series(kept=range(24), **attributes):
        slices = ct_slices(HU, **attributes)
        for index in kept:
            save(slices[index], tmp_path / f"{index}.dcm")
        return load(tmp_path / "0.dcm")

    return series


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"kept": [*range(9), *range(11, 24)]}, "Slices are missing"),
        ({"Modality": "MR", "SOPClassUID": "1.2.840.10008.5.1.4.1.1.4"}, "MR"),
        ({"SoftwareVersions": "CBCTCorrection 0.2.0"}, "already been corrected"),
    ],
)
def test_what_the_command_line_refuses_is_refused(series, attributes, cause):
    with pytest.raises(CBCTError, match=cause):
        checkUncorrected(series(**attributes))


def test_a_cbct_is_known_by_its_scanner_and_is_no_guide(series, scan):
    cbct = series(ManufacturerModelName="On-Board Imager")
    assert kindOf(cbct) is Kind.CBCT
    with pytest.raises(CBCTError, match="is a CBCT"):
        checkGuide(cbct, scan)


def test_a_planning_ct_with_mixed_spacing_is_resampled_once(series):
    ct = series([*range(0, 8, 2), *range(8, 16), *range(17, 24, 2)], PatientID="7", ManufacturerModelName="SOMATOM")
    even = readyPlanningCt(ct)
    assert even is readyPlanningCt(ct) is readyPlanningCt(even)
    assert (even.GetSpacing()[2], tagOf(even, "PatientID")) == (2.5, "7")
    np.testing.assert_array_equal(slicer.util.arrayFromVolume(even)[8:16], HU[8:16])
