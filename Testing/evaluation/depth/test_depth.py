import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.evaluation.depth.rays import water_equivalent_depths
from cbct_correction.image.grid import VoxelGrid, affine
from support.bodies import rigid

GRID = VoxelGrid((21, 150, 220), affine(np.diag([2.0, 2.0, 4.0]), (-219, -149, -40)))
ANGLES = np.radians(np.arange(360))


def drawn(paint, grid=GRID):
    """`paint` takes positions and a function that tells which lie in an ellipse."""
    x, y, z = np.moveaxis(grid.positions(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)

    def within(half_x, half_y, at_x=0, at_y=0):
        return np.hypot((x - at_x) / half_x, (y - at_y) / half_y) < 1

    hu = np.where(within(130, 90), 0.0, -1000)
    paint(hu, x, y, z, within)
    return grid.image(hu.astype(np.float32))


def plain(*_):
    pass


def to_skin_mm(x=0, y=0):
    """The exact way out of the body, for a patient who lies head first and supine."""
    (px, py), dx, dy = (x / 130, y / 90), np.sin(ANGLES) / 130, -np.cos(ANGLES) / 90
    a, b = dx**2 + dy**2, px * dx + py * dy
    return (np.sqrt(b**2 - a * (px**2 + py**2 - 1)) - b) / a


@pytest.mark.parametrize("seed", range(3))
def test_depth_in_water_is_the_distance_to_the_skin_however_the_axes_lie(seed):
    random = np.random.default_rng(seed)
    point = random.uniform(-1, 1, 3) * (50, 30, 3)
    image = drawn(plain, GRID.moved(rigid(random.uniform(-1, 1, 3) * (5, 5, 20))))
    found = water_equivalent_depths(sitk.DICOMOrient(image, ("RAS", "PSL", "LPI")[seed]), point)
    assert found == pytest.approx(to_skin_mm(*point[:2]), abs=1.6)
    assert abs(np.mean(found - to_skin_mm(*point[:2]))) < 0.6


@pytest.mark.parametrize(
    ("position", "supine_angles"),
    [("HFP", (180, 270)), ("FFS", (0, 270)), ("FFP", (180, 90)), ("HFDL", (270, 0)), ("FFDR", (90, 0))],
)
def test_gantry_angles_follow_how_the_patient_lies(position, supine_angles):
    found = water_equivalent_depths(drawn(plain), (40, 20, 0), patient_position=position)
    assert found[[0, 90]] == pytest.approx(to_skin_mm(40, 20)[list(supine_angles)], abs=1.5)


def test_lung_gas_bone_and_an_arm_count_by_their_density():
    def paint(hu, x, y, z, within):
        hu[within(30, 40, 70)], hu[within(10, 10, 0, -50)], hu[within(10, 10, 0, 50)] = -750, -1000, 1000
        hu[within(30, 30, -176)] = 0

    found = water_equivalent_depths(drawn(paint), (0, 0, 0))
    assert found[::90] == pytest.approx([90 - 20, 130 - 0.75 * 60, 90 + 0.55 * 20, 130 + 60], abs=1.5)
    table = DensityTable((-1000, 0, 1000), (0, 1, 2))
    assert water_equivalent_depths(drawn(paint), (0, 0, 0), table)[180] == pytest.approx(110, abs=1.5)


@pytest.mark.parametrize(
    ("gap_mm", "thick_mm", "hollow"), [(0, 16, False), (0, 50, True), (6, 40, False), (0, 2, False)]
)
def test_a_couch_and_a_mask_do_not_count(gap_mm, thick_mm, hollow):
    def paint(hu, x, y, z, within):
        depth = y - 90 - gap_mm
        hu[(abs(x) < 200) & (depth > 0) & (depth < thick_mm)] = 200
        hu[hollow & (abs(x) < 192) & (depth > 8) & (depth < thick_mm - 8)] = -900
        hu[within(137, 97) & ~within(134, 94) & (y < 0)] = 0

    assert water_equivalent_depths(drawn(paint), (0, 0, 0)) == pytest.approx(to_skin_mm(), abs=2.5)


@pytest.mark.parametrize("cut", ["field", "grid", "lung", "cone"])
def test_rays_through_missing_tissue_have_no_depth(cut):
    def paint(hu, x, y, z, within):
        hu[(cut == "lung") & within(40, 35, 80)] = -800
        radius_mm = {"grid": 999, "cone": 110 + 12 * (36 - z)}.get(cut, 110)
        hu[np.hypot(x, y) > radius_mm] = -1000

    image = drawn(paint)[55:165] if cut == "grid" else drawn(paint)
    found = water_equivalent_depths(image, (0, 0, 36 * (cut == "cone")))
    lost = to_skin_mm() * (abs(np.sin(ANGLES)) if cut == "grid" else 1) - 110
    assert np.isnan(found[lost > (9 if cut == "cone" else 0)]).all()
    assert found[lost < -12] == pytest.approx(to_skin_mm()[lost < -12], abs=1.6)


def test_a_couch_that_the_field_cuts_does_not_count_either():
    def paint(hu, x, y, z, within):
        hu[(y > 94) & (y < 108)] = 0
        hu[np.hypot(x, y - 10) > 135] = -1000

    assert water_equivalent_depths(drawn(paint), (0, 0, 0))[165:196] == pytest.approx(to_skin_mm()[165:196], abs=1.6)


def test_a_point_outside_the_body_has_no_depth_and_a_bad_one_is_refused():
    for point in ((0, -120, 0), (0, 0, 1e9)):
        assert np.isnan(water_equivalent_depths(drawn(plain), point)).all()
    with pytest.raises(CBCTError, match="three numbers"):
        water_equivalent_depths(drawn(plain), (0, np.nan, 0))
