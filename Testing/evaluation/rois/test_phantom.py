import numpy as np
import pytest

from cbct_correction import CBCTError, measure, read_volume
from cbct_correction.image.grid import VoxelGrid, affine, transformed
from support.bodies import body, image, rigid
from support.shared_data import shared_data

INSERTS = {"Air": -90, "PMP": -120, "LDPE": 180, "Polystyrene": 120, "Acrylic": 60, "Delrin": 0, "Teflon": -60}
NOMINAL_HU = (-1000, -196, -104, -47, 115, 365, 1000)


def catphan(pose, gain=1.0):
    grid = VoxelGrid((52, 160, 160), affine(np.diag([1.5, 1.5, 3.5]), (-120, -120, -90)))
    places = grid.positions(np.moveaxis(np.indices(grid.shape), 0, -1))
    x, y, z = np.moveaxis(transformed(np.linalg.inv(pose), places), -1, 0)
    hu = np.where(np.hypot(x, y) < 100, np.where(z < -40, 0.0, 95), -1000)
    for degrees, value in zip(INSERTS.values(), NOMINAL_HU, strict=True):
        hu[(abs(x + 1j * y - 58.7 * np.exp(1j * np.radians(degrees))) < 6.1) & (abs(z) < 12.5)] = value
    return grid.image((hu + 1000) * gain - 1000)


@pytest.mark.parametrize("pose", [rigid((1, 0, 4), (9, -12, 14)), rigid((0, 180, 0), (0, 0, -20))])
def test_the_catphan_is_found_wherever_and_whichever_way_it_lies(pose):
    result = measure(catphan(pose), rois="catphan504")
    assert [result["rois", name, "mean"][0] for name in INSERTS] == pytest.approx(NOMINAL_HU, abs=1)
    assert (result["rois", "Uniformity top", "mean"], result.verdict(0)) == ([0], "pass")


def test_a_miscalibrated_scan_is_found_and_fails():
    result = measure(catphan(rigid(), gain=0.8), rois="catphan504")
    assert (result["rois", "Teflon", "mean"], result.verdict(0)) == ([600], "fail")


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
