import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from cbct_correction.image.field_of_view.fitting import find_field
from cbct_correction.io.reading import read_volume
from support.shared_data import shared_data

SPACING_MM = (3.0, 1.5, 1.5)
Y, X = (np.mgrid[:300, :300] - 149.5) * 1.5
quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)


def body_is_cut(hu, spacing_mm):
    return find_field(hu, np.array(spacing_mm)).cuts_body


def phantom(half_width_mm, half_height_mm):
    inside = np.hypot(X / half_width_mm, Y / half_height_mm) < 1
    return np.repeat(np.where(inside, 0, -1000)[None], 6, axis=0).astype(np.float32)


def body():
    """An ellipse of tissue that changes from slice to slice, with skin that fades as a real scan's does."""
    hu = phantom(180, 130)
    tissue = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=hu.shape), (0, 4, 4))
    hu += (hu == 0) * np.where(tissue > 0, 60, -110)
    return ndimage.gaussian_filter(hu, (0, 1, 1))


def in_field(hu, diameter_mm, centre_mm=(0, 0), spacing_mm=SPACING_MM):
    y, x = ((np.arange(count) - count / 2) * step for count, step in zip(hu.shape[1:], spacing_mm[1:], strict=True))
    return np.where(np.hypot(y[:, None] - centre_mm[0], x - centre_mm[1]) < diameter_mm / 2, hu, np.float32(-1000))


def scan(name):
    image = read_volume(shared_data(name)).image
    return np.maximum(sitk.GetArrayFromImage(image), -1000).astype(np.float32), image.GetSpacing()[::-1]


@quick
@given(half_width_mm=st.floats(50, 210), flattening=st.just(1) | st.floats(0.5, 1), shading=st.floats(-0.4, 0.4))
def test_a_whole_phantom_is_not_cut(half_width_mm, flattening, shading):
    hu = (phantom(half_width_mm, half_width_mm * flattening) + 1000) * (1 + shading * X / half_width_mm) - 1000
    assert not body_is_cut(hu.astype(np.float32), SPACING_MM)


@quick
@given(diameter_mm=st.floats(200, 320), centre_mm=st.tuples(*[st.floats(-40, 40)] * 2), gain=st.floats(0.45, 2))
def test_any_circle_through_a_body_cuts_it_however_shaded(diameter_mm, centre_mm, gain):
    assert body_is_cut(in_field((body() + 1000) * gain - 1000, diameter_mm, centre_mm), SPACING_MM)


def test_a_cut_on_one_side_counts():
    assert not body_is_cut(in_field(body(), 400), SPACING_MM)
    assert body_is_cut(in_field(body(), 400, (0, 45)), SPACING_MM)


@pytest.mark.parametrize("centre_mm", [(90, 0), (-90, 0), (60, -60)])
def test_a_cut_is_found_and_placed_when_the_field_is_off_centre_and_the_air_is_clipped(centre_mm):
    field = find_field(in_field(body(), 400, centre_mm), np.array(SPACING_MM))
    assert field.cuts_body and field.edge.radius_mm == pytest.approx(200, abs=8)


def test_noise_in_the_air_shows_a_field_that_cuts_nothing():
    field = find_field(in_field(np.maximum(body(), -980), 400, (10, 0)), np.array(SPACING_MM))
    assert not field.cuts_body
    assert (field.edge.centre_mm, field.edge.radius_mm) == pytest.approx((235 + 225j, 200), abs=1.5)


def test_a_cut_in_only_a_few_slices_is_found():
    hu = np.repeat(phantom(100, 80), 10, axis=0)
    hu[21:25] = body()[:4]
    assert not body_is_cut(hu, SPACING_MM) and body_is_cut(in_field(hu, 320, (20, 0)), SPACING_MM)


def test_a_uniform_phantom_is_cut_where_its_outline_has_corners():
    assert body_is_cut(in_field(phantom(170, 100), 280), SPACING_MM)


def test_the_border_of_the_grid_cuts_too():
    assert body_is_cut(body()[:, :, 50:], SPACING_MM)
    assert body_is_cut(body()[:, 80:], SPACING_MM)


@pytest.mark.parametrize("thickness_mm", [5, 20, 50])
@pytest.mark.parametrize("diameter_mm", [400, 1000])
def test_a_cut_couch_does_not_count(thickness_mm, diameter_mm):
    hu = phantom(150, 100)
    hu[:, abs(Y - 100 - thickness_mm / 2) < thickness_mm / 2] = 100
    assert not body_is_cut(in_field(hu, diameter_mm), SPACING_MM)


def test_blank_and_tiny_volumes_give_an_answer():
    assert not body_is_cut(np.full((5, 64, 64), -1000, np.float32), SPACING_MM)
    assert not body_is_cut(np.zeros((1, 2, 2), np.float32), SPACING_MM)


@pytest.mark.parametrize(
    ("name", "cut"),
    [
        ("real/abdomen-cbct.zip", True),
        ("real/abdomen-ct.zip", False),
        ("real/catphan-varian-head.zip", False),
        ("real/catphan-varian-thorax.zip", False),
        ("ct/pelvis_07.nrrd", True),
        ("ct/pelvis_02.nrrd", True),  # an arm, in its top slices
    ],
)
def test_real_scans_are_judged_rightly(name, cut):
    assert body_is_cut(*scan(name)) is cut


@pytest.mark.parametrize("name", ["abdomen_05", "headneck_11"])
def test_a_whole_ct_is_cut_only_by_a_narrow_field(name):
    hu, spacing_mm = scan(f"ct/{name}.nrrd")
    assert not body_is_cut(hu, spacing_mm)
    assert body_is_cut(in_field(hu, 260, (10, -25), spacing_mm), spacing_mm)


def test_a_large_body_that_is_cut_through_fat_all_round_is_cut():
    hu = np.concatenate([body(), body()[:, ::-1]])
    hu[:, np.hypot(X, Y) > 80] = -100
    assert body_is_cut(in_field(hu, 220), SPACING_MM)
    assert not body_is_cut(in_field(np.full_like(hu, -100), 220), SPACING_MM)
