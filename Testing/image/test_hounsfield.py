from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from cbct_correction.errors import CBCTError
from cbct_correction.image.hounsfield import as_hounsfield
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import checksum
from cbct_correction.io.dicom.export import check_pairing
from cbct_correction.io.reading import Volume
from cbct_correction.io.record import Record

Y, X = np.mgrid[-31.5:32, -31.5:32]
RADIUS = np.hypot(X / 26, Y / 19) + np.zeros((6, 1, 1))
NOISE = np.random.default_rng(0).normal(0, 1, RADIUS.shape)
either_use = pytest.mark.parametrize("convert", [Scan.of, Scan.cleaned])


def layered(bone, muscle, fat, air):
    return np.select([RADIUS < 0.15, RADIUS < 0.8, RADIUS < 1], [bone, muscle, fat], air)


HU = np.rint(layered(700, 40, -100, -1000) + 10 * NOISE * (RADIUS < 1)).astype(np.int16)


def image_of(values, spacing_mm=5.0):
    image = sitk.GetImageFromArray(values)
    image.SetSpacing([spacing_mm] * 3)
    return image


@either_use
@pytest.mark.parametrize("offset", [1000, 1024])
@pytest.mark.parametrize("noise_hu", [0, 5, 15])
def test_the_offset_is_told_by_where_the_air_lies(convert, offset, noise_hu):
    stored = np.where(RADIUS < 1, HU, -1000 + noise_hu * NOISE) + offset
    stored[:, np.hypot(X, Y) > 31] = 0
    scan = convert(image_of(stored.clip(0).round().astype(np.uint16)))
    assert scan.offset_hu == offset
    assert np.array_equal(scan.hu[RADIUS < 1], HU[RADIUS < 1])


def test_hazy_air_is_not_taken_for_an_offset_of_1024():
    assert as_hounsfield(np.where(RADIUS < 1, HU + 1000, 60 * np.abs(NOISE)))[1] == 1000


@either_use
@pytest.mark.parametrize(
    "values",
    [
        pytest.param((HU + 1000) * 2e-5 + 1e-4 * NOISE, id="attenuation"),
        pytest.param((HU + 1000) / 1000, id="density"),
        pytest.param(60 * np.exp(-(RADIUS**2)), id="dose in Gy"),
        pytest.param(2000 * np.exp(-2 * RADIUS**2), id="dose in cGy"),
        pytest.param(6000 * np.exp(-2 * RADIUS**2), id="more dose in cGy"),
        pytest.param(np.abs(layered(9, 1, 0.4, 0) * (1 + NOISE / 5)), id="PET in SUV"),
        pytest.param(np.abs(layered(30000, 4000, 1500, 0) * (1 + NOISE / 5)), id="PET in Bq/ml"),
        pytest.param(np.abs(layered(30, 350, 800, 0) + 15 * NOISE), id="MR"),
        pytest.param(np.abs(layered(60, 800, 1500, 0) + 15 * NOISE), id="MR as bright as water"),
        pytest.param(np.abs(layered(30, 480, 100, 0) + 15 * NOISE), id="MR with its fat suppressed"),
        pytest.param(np.abs(np.where(RADIUS < 0.6, 250, 1000 * (RADIUS < 1)) + 15 * NOISE), id="MR of much fat"),
        pytest.param(np.where(np.hypot(X, Y) < 31, HU + 1000, -2000), id="HU + 1000 with negative padding"),
        pytest.param(np.select([RADIUS < 0.5, np.hypot(X, Y) < 31], [HU + 1024, 24], -2000), id="the same of a head"),
    ],
)
def test_values_that_are_no_cts_are_refused_for_every_use(convert, values):
    with pytest.raises(CBCTError, match="not Hounsfield units"):
        convert(image_of(values.astype(np.float32)))


@either_use
def test_dry_bone_in_air_is_a_ct(convert):
    skull = np.where(np.abs(RADIUS - 0.9) < 0.1, np.rint(200 + 900 * np.abs(NOISE)), -1000)
    assert np.array_equal(convert(image_of(skull)).hu, skull)


@either_use
def test_a_drawn_head_with_no_noise_is_a_ct(convert):
    head = np.select([RADIUS < 0.8, RADIUS < 0.94, RADIUS < 1], [30.0, 900, 40], -1000)
    assert np.array_equal(convert(image_of(head)).hu, head)


@either_use
def test_a_cbct_that_reads_half_of_water_is_the_same_with_an_offset(convert):
    stored = (HU + 1000) // 2
    assert np.array_equal(convert(image_of(stored)).hu, stored - 1000)


def test_a_crop_with_no_air_can_be_measured_but_not_corrected():
    crop = image_of(HU[:, 20:44, 18:28], spacing_mm=0.5)
    assert np.array_equal(Scan.of(crop).hu, HU[:, 20:44, 18:28])
    with pytest.raises(CBCTError, match="air must be near -1000"):
        Scan.cleaned(crop)


@either_use
@pytest.mark.parametrize(("shift", "degrees"), [((0, 0, -3), 0), ((0, 2, 1), 0), ((1, -2, 0), 0), ((0, 4, 0), 7)])
def test_a_border_that_a_resampler_filled_with_zero_is_air(convert, shift, degrees):
    def moved(fill):
        turned = ndimage.rotate(HU, degrees, (1, 2), reshape=False, order=0, cval=fill)
        return ndimage.shift(turned, shift, order=0, cval=fill)

    assert np.array_equal(convert(image_of(moved(0))).hu, moved(-1000))


@pytest.mark.parametrize("noise_hu", [0, 4])
def test_water_that_reaches_two_corners_stays(noise_hu):
    slab = np.where(Y > -10, np.rint(noise_hu * NOISE), -1000)
    assert np.array_equal(as_hounsfield(slab)[0], slab)


@either_use
@pytest.mark.parametrize(("spacing_mm", "cause"), [(40, "too large"), (0.5, "too small")])
def test_a_spacing_that_is_ten_times_wrong_is_refused(convert, spacing_mm, cause):
    with pytest.raises(CBCTError, match=f"{cause} to be real.*spacing"):
        convert(image_of(HU, spacing_mm))


@pytest.mark.parametrize("width_mm", [60, 600])
def test_an_infants_neck_and_the_largest_patient_pass(width_mm):
    fine = HU.repeat(3, 1).repeat(3, 2)
    assert np.array_equal(Scan.cleaned(image_of(fine, width_mm / 133)).hu, fine)


def test_a_result_of_release_0_2_still_belongs_to_a_scan_in_hu_plus_1024():
    source, result = Volume(image_of(HU + 1024)), image_of(HU)
    record = Record(scan_checksum=checksum(np.where(RADIUS < 1, HU + 24, -1000)), checksum=checksum(HU))
    record.store_on(result)
    check_pairing(result, source, patient_only=False)
    replace(record, scan_checksum=checksum(HU + 1)).store_on(result)
    with pytest.raises(CBCTError, match="not corrected from this"):
        check_pairing(result, source, patient_only=False)
