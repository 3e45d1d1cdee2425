import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError, measure, read_volume
from cbct_correction.cli.main import main
from cbct_correction.evaluation.rois.template import bundled_templates, template_titles
from cbct_correction.evaluation.summary import summarise
from support.bodies import body, image, rigid
from support.phantoms import INSERTS, NOMINAL_HU, RODS, catphan, density_phantom
from support.shared_data import shared_data


@pytest.mark.parametrize("pose", [rigid((1, 0, 4), (9, -12, 14)), rigid((0, 180, 0), (0, 0, -20))])
def test_the_catphan_is_found_wherever_and_whichever_way_it_lies(pose):
    result = measure(catphan(pose), rois="catphan504")
    assert [result["rois", name, "mean"][0] for name in INSERTS] == pytest.approx(NOMINAL_HU, abs=1)
    assert (result["rois", "Uniformity top", "mean"], result.verdict(0)) == ([0], "pass")


def test_a_miscalibrated_scan_is_found_and_fails():
    result = measure(catphan(rigid(), gain=0.8), rois="catphan504")
    assert (result["rois", "Teflon", "mean"], result.verdict(0)) == ([600], "fail")
    line = summarise(result)["calibration"]
    assert (line["slope"][0], line["intercept_hu"][0]) == pytest.approx((0.8, -200))
    assert (line["expected_hu"][6], line["measured_hu"][0][6]) == (1000, 600)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [503, 504, 600, 604])
def test_the_catphans_have_pylinacs_geometry_and_values(model):
    import pylinac

    expected = [
        (one["value"], one["distance"] * np.exp(1j * np.radians(one["angle"])), place["offset"])
        for module, place in getattr(pylinac, f"CatPhan{model}").modules.items()
        if module.attr_name in ("ctp404", "ctp486")
        for name, one in module.roi_settings.items()
        if name != "Vial"
    ]
    rois = json.loads(bundled_templates()[f"catphan{model}"].read_bytes())["rois"]
    ours = np.array([(roi["expected_hu"], *roi["centre_mm"]) for roi in rois])
    assert len(ours) == len(expected)
    for hu, place, z in expected:
        assert abs(ours - (hu, place.real, place.imag, z)).max(1).min() < 0.1
    assert template_titles()[f"catphan{model}"] == f"CatPhan {model}"


@pytest.mark.parametrize("points", [False, True], ids=["found", "placed"])
def test_a_template_of_the_clinics_phantom_finds_it_in_another_scan(tmp_path, monkeypatch, points):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(density_phantom(rigid(shift_mm=(5, -8, 4))), "ct.nrrd")
    Path("points.csv").write_text("l,p,s\n" + "".join(f"{x + 5},{y - 8},3\n" for x, y in RODS))
    assert main(["measure", "ct.nrrd", "--save-phantom-template", "mine.json", *["--rois", "points.csv"] * points]) == 0
    cbct = density_phantom(rigid((0, 180, 0), (-12, 0, -6)) @ rigid((0, 0, 3)), gain=0.9, on_a_stand=True)
    result = measure(cbct, rois="mine.json")
    assert sorted(roi.expected_hu for roi in result.rois) == pytest.approx(
        sorted([*RODS.values(), *[0] * (not points)]), abs=4
    )
    assert result["linearity", "slope"] == pytest.approx([0.9], abs=0.005)
    assert result["linearity", "intercept_hu"] == pytest.approx([-100], abs=3)
    assert result["linearity", "r_squared"][0] > 0.9999


def test_a_patient_is_not_taken_for_the_phantom():
    with pytest.raises(CBCTError, match="phantom was not found"):
        measure(image(body()), rois="catphan504")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["head", "thorax"])
def test_real_catphans_read_as_in_pylinac(name):
    path = shared_data(f"real/catphan-varian-{name}.zip")
    from pylinac import CatPhan504

    theirs = CatPhan504.from_zip(str(path))
    theirs.analyze()
    ours = measure(read_volume(path).image, rois="catphan504")
    names = [*INSERTS, *(f"Uniformity {place}" for place in ("top", "right", "bottom", "left", "centre"))]
    expected = [roi.pixel_value for roi in (theirs.ctp404.rois | theirs.ctp486.rois).values()]
    assert [ours["rois", name, "mean"][0] for name in names] == pytest.approx(expected, abs=6)
    assert ours.verdict(0) == "pass"
