import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError, MeasureOptions, NotMeasurable, Roi, measure
from cbct_correction.cli.main import main
from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.record import Record
from support.bodies import X, Y, body, image, rigid
from support.dicom import ct_slices, save

CT = np.where(body() > -1000, body(gas_mm=None).clip(max=50), -1000).astype(np.int16)
NARROW = np.where(np.hypot(X, Y) < 108, CT, -1000).astype(np.int16)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def guided(hu, ct):
    Record("shading", "c0ffee", False, "", "", fingerprint(ct)).store_on(result := image(hu))
    return result


def as_json(capfd, arguments):
    assert main(["measure", *arguments.split(), "--json"]) == 0, capfd.readouterr().err
    return json.loads(capfd.readouterr().out)


def test_depths_are_compared_only_where_neither_image_is_cut(capfd, tmp_path):
    sitk.WriteImage(image(((NARROW + 1000) * 0.9 - 1000).astype(np.float32)), "cbct.nrrd")
    sitk.WriteImage(image(CT), "ct.nrrd")
    (tmp_path / "table.csv").write_text("HU;density\n-1000;0\n1000;2,0")
    (tmp_path / "target.csv").write_text("r,a,s\n0,10,0")
    arguments = "--reference ct.nrrd --depth-target target.csv --density-table table.csv --csv t.csv --report r.html"
    found = as_json(capfd, f"cbct.nrrd {arguments}")
    assert found["depth"] == {"point_mm": [0, -10, 0], "patient_position": "HFS", "table": "'table.csv'"}
    own, reference = found["images"][0]["depth"], found["reference"]["depth"]
    assert reference["by_angle_mm"][0] == pytest.approx(45 * 1.05 + 35 * 0.9, abs=1.5)
    assert own["by_angle_mm"][90] is None
    assert own["angles"] == 360 - own["by_angle_mm"].count(None) > 100
    assert own["me_mm"] == pytest.approx(-0.1 * reference["mean_mm"], abs=0.1)
    assert ["depth", "mae_mm"] in found["images"][0]["failed"]
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        rows = {row[1]: row[2:] for row in csv.reader(file)}
    assert rows["Gantry 90 (mm)"] == ["not measurable", str(reference["by_angle_mm"][90])]
    assert 'alt="Water-equivalent depth by gantry angle"' in (tmp_path / "r.html").read_text("utf-8")
    assert measure(image(CT), image(NARROW), depth_point=(0, -10, 0))["depth", "angles"][0] < 300


def test_the_patient_position_comes_from_the_dicom_unless_it_is_given(capfd, tmp_path):
    slices = ct_slices(CT, (3, 3, 3), PatientPosition="HFP")
    left, posterior, superior = np.add(slices[12].ImagePositionPatient, (130.5, 76.5, 0))
    save(slices, tmp_path / "prone")
    prone, supine = (
        as_json(capfd, f"prone --depth-point {left} {posterior} {superior} {flag}")["images"][0]["depth"]["by_angle_mm"]
        for flag in ("", "--patient-position HFS")
    )
    assert prone == pytest.approx(np.roll(supine, 180), abs=0.1)
    assert prone[0] > supine[0] + 50


def test_an_arm_that_only_the_reference_shows_is_missing_tissue():
    slim = body(half_width_mm=80).clip(max=50)
    with_arm = np.where(np.hypot(X - 110, Y) < 16, 50, slim).astype(np.float32)
    depths = measure(image(slim), image(with_arm), depth_point=(0, 0, 0)).depths.mm
    assert np.isnan(depths[0, 85:96]).all()
    assert np.isfinite(depths[0, 110:]).all()


def test_a_depth_that_cannot_be_had_is_refused_or_incomplete():
    with pytest.raises(CBCTError, match="not inside the body"):
        measure(image(CT), depth_point=(125, 100, 0))
    with pytest.raises(CBCTError, match="needs a depth point"):
        measure(image(CT), density_table="table.csv")
    options = MeasureOptions(patient_position="FFS")
    result = measure(
        image(body())[20:68, 18:54], image(body()), depth_point=Roi.box("A", (0, 0, 0), 5), options=options
    )
    assert result["depth", "mae_mm"] == [NotMeasurable("every ray crosses missing tissue")]
    assert result.verdict(0) == "incomplete"


def test_a_score_against_the_guiding_ct_is_circular_and_not_judged(capfd, tmp_path):
    ct = body().astype(np.int16)
    sitk.WriteImage(image(ct), "cbct.nrrd")
    sitk.WriteImage(guided(ct, image(ct)), "guided.nrrd")
    sitk.WriteImage(image(ct, rigid(shift_mm=(9, 0, 0))), "ct.nrrd")
    arguments = "--reference ct.nrrd --register --auto-rois --depth-point 0 0 0 --csv t.csv"
    scan, result = as_json(capfd, f"cbct.nrrd guided.nrrd {arguments}")["images"]
    assert (scan["circular"], scan["verdict"]) == (False, "pass")
    assert (result["circular"], result["verdict"]) == (True, "circular")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        verdicts = {row[1]: row[-1] for row in csv.reader(file)}
    assert {verdicts[key] for key in ("MAE (HU)", "SSIM", "Depth MAE (mm)", "Fat 1: difference (HU)")} == {"circular"}
    assert verdicts["Fine structure kept"] == "pass"


def test_a_circular_score_cannot_fail_even_if_another_ct_is_claimed():
    result = guided(np.where(CT > -1000, CT + 200, CT), image(CT))
    for guided_by in ("reference", "another-ct"):
        assert measure(result, image(CT), options=MeasureOptions(guided_by=guided_by)).verdict(0) == "circular"


@pytest.mark.parametrize("change", ["cropped", "resampled"])
def test_a_copy_of_the_guiding_ct_is_circular_unless_it_is_said_to_be_another_ct(capfd, change):
    ct = image(body(noise_hu=10).astype(np.int16))
    shift = sitk.TranslationTransform(3, (0.7, 0.7, 0))
    copy = ct[:, :, 1:] if change == "cropped" else sitk.Resample(ct, shift, sitk.sitkLinear, -1000)
    assert fingerprint(copy) != fingerprint(ct)
    sitk.WriteImage(copy, "copy.nrrd")
    sitk.WriteImage(guided(sitk.GetArrayFromImage(ct), ct), "guided.nii")
    found = as_json(capfd, "guided.nii --reference copy.nrrd")
    assert (found["images"][0]["circular"], found["images"][0]["verdict"]) == (True, "circular")
    assert "--guided-by another-ct" in found["notes"][0]
    found = as_json(capfd, "guided.nii --reference copy.nrrd --guided-by another-ct")
    assert (found["images"][0]["circular"], found["images"][0]["verdict"]) == (False, "pass")
    assert "on your word" in found["notes"][0]


def test_an_extended_result_is_measured_on_the_cbcts_field_and_has_every_depth():
    ct = body(noise_hu=10)
    cbct = image(np.where(np.hypot(X, Y) < 100, ct, -1000).astype(np.float32))[9:79, :, 4:20]
    options = MeasureOptions(guided_by="another-ct")
    result = measure([cbct, guided(ct, image(CT))], image(ct), options=options, depth_point=(0, 0, 0))
    assert (result["mae"], result["gas_erased_ml"][1], result.verdict(1)) == ([0, 0], 0, "pass")
    assert result["depth", "angles"][0] < result["depth", "angles"][1] == 360
