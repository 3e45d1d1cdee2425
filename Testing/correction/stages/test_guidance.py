import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from cbct_correction import CBCTError, correct
from cbct_correction.correction.correcting import extend
from cbct_correction.correction.guide import Guide
from cbct_correction.correction.pipeline import run_stages
from cbct_correction.correction.stages.guidance import GuidanceStage
from cbct_correction.correction.state import CorrectionState
from cbct_correction.io.record import Record
from support.bodies import GAS_MM, X, Y, Z, ball, image, rigid, shaded
from support.dicom import grid
from support.guiding import SCANNED, cbct, patient, planning_ct, with_ball
from support.scans import guided_by, voxels

pytestmark = pytest.mark.filterwarnings("ignore::cbct_correction.CBCTWarning")


def on_grid_of(scan, volume):
    return voxels(sitk.Resample(volume, scan, interpolator=sitk.sitkNearestNeighbor))


def test_the_values_come_from_the_ct_and_the_anatomy_from_the_scan():
    new_gas, bladder, contrast = (50, -10, 0), (0, -62, 0), (-5, -20, -5)
    today = with_ball(patient(half_width_mm=110, gas_mm=None), new_gas, 11, -1000)
    today = with_ball(today, bladder, 15, 10)
    scan, ct = cbct(today), planning_ct(with_ball(patient(), contrast, 14, 130))
    result = correct(scan, planning_ct=ct)
    hu = voxels(result)
    assert grid(result) == grid(scan) and guided_by(result, ct)
    assert abs(hu - today)[SCANNED & (today > -500)].mean() < 20
    assert ((hu > -500) == (SCANNED & (today > -500))).all()
    for centre in (GAS_MM, new_gas, bladder, contrast):
        assert (hu - today)[ball(centre, 10)].mean() == pytest.approx(0, abs=30)


def test_extending_fills_what_is_cut_off_and_says_which_voxels_it_borrowed():
    truth = patient()
    scan = cbct(truth, field_mm=100)[10:78, :, 4:20]
    plain = correct(scan, planning_ct=planning_ct())
    whole, borrowed = extend(scan, planning_ct())
    assert not Record.of(whole).truncated and grid(whole) == grid(borrowed)
    own = on_grid_of(scan, borrowed) == 0
    assert (on_grid_of(scan, whole) == voxels(plain))[own].all()
    hu, mask = (on_grid_of(image(truth), volume) for volume in (whole, borrowed))
    deep = ndimage.binary_erosion(truth > -500, iterations=2)
    assert mask[deep & ~(SCANNED & (np.hypot(X, Y) < 100))].all()
    assert not mask[(np.hypot(X, Y) < 75) & (abs(Z) < 9)].any()
    assert ((hu > -500) != (truth > -500))[2:-2].mean() < 0.005
    assert abs(hu - truth)[deep & (np.hypot(X, Y) > 85)].max() < 50  # across the seam


@pytest.mark.parametrize("field_mm", [np.inf, 108])
def test_extending_does_not_put_lost_weight_back(field_mm):
    today = patient(half_width_mm=100)
    scan = cbct(np.maximum(today, -980) if field_mm < np.inf else today, field_mm)
    hu = on_grid_of(scan, extend(scan, planning_ct())[0])
    assert not ((hu > -500) & (today < -500))[abs(Z) < (9 if field_mm < np.inf else 22)].any()


@pytest.mark.parametrize(
    ("planned_hu", "today_hu"), [(-800, -450), (50, -40), (50, 300)], ids=["lung", "liver", "bladder"]
)
def test_an_organ_keeps_todays_density(planned_hu, today_hu):
    organ = np.hypot(X + 15, Y + 20) < 32
    planned, today = (np.where(organ, np.float32(hu), patient(gas_mm=None)) for hu in (planned_hu, today_hu))
    state = CorrectionState(image(np.where(SCANNED, (today + 1000) * (0.9 + Y / 4000) - 1000, -1000)))
    hu = voxels(run_stages(state, [GuidanceStage(Guide(planning_ct(planned)))]).image)
    assert hu[SCANNED & (np.hypot(X + 15, Y + 20) < 26)].mean() == pytest.approx(today_hu, abs=35)


def test_an_extended_body_is_truncated_only_if_the_ct_cuts_it_too():
    scan = cbct(patient())[14:74]
    assert Record.of(correct(scan, planning_ct=planning_ct())).truncated
    assert not Record.of(extend(scan, planning_ct())[0]).truncated
    still_cut, _ = extend(scan, planning_ct()[9:79])
    assert Record.of(still_cut).truncated
    assert (on_grid_of(image(patient()), still_cut)[(abs(X) > 108) & (abs(X) < 116)] == -1000).all()


def test_a_transform_starts_a_registration_that_the_search_alone_would_miss():
    turn, scan = rigid((0, 0, 90), (0, 200, 0)), cbct(patient())
    ct = image(patient(), np.linalg.inv(turn))
    with pytest.raises(CBCTError, match="registration failed"):
        correct(scan, planning_ct=ct)
    assert abs(voxels(correct(scan, planning_ct=ct, transform=turn)) - patient())[SCANNED].mean() < 10


def test_the_result_does_not_depend_on_how_the_volumes_are_stored():
    scan = cbct(patient(), field_mm=100)
    expected, _ = extend(scan, planning_ct())
    found, _ = extend(sitk.DICOMOrient(scan, "ASR"), sitk.DICOMOrient(planning_ct() + 1000, "RIP"))
    assert abs(on_grid_of(expected, found) - voxels(expected)).mean() < 0.1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda scan: {"planning_ct": planning_ct(patient(seed=1))}, "another patient"),
        (lambda scan: {"planning_ct": planning_ct()[:, :, :3]}, "covers only"),
        (lambda scan: {"planning_ct": scan}, "scan itself"),
        (lambda scan: {"planning_ct": planning_ct(shaded(patient()))}, "is a CBCT by its shading"),
        (lambda scan: {"planning_ct": planning_ct(patient()[:, :, ::-1])}, "mirrored|another patient"),
        (lambda scan: {"planning_ct": correct(scan)}, "corrected CBCT"),
        (lambda scan: {"planning_ct": "ct.nrrd"}, "Cannot use the planning CT"),
        (lambda scan: {"planning_ct": planning_ct(), "transform": 2 * np.eye(4)}, "must be rigid"),
        (lambda scan: {"transform": np.eye(4)}, "needs one"),
    ],
)
def test_a_ct_that_cannot_guide_is_refused_with_the_cause(arguments, cause):
    scan = cbct(patient())
    with pytest.raises(CBCTError, match=cause):
        correct(scan, **arguments(scan))
