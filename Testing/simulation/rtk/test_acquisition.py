from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.scan import Scan
from cbct_correction.simulation.rtk.acquisition import acquire
from cbct_correction.simulation.rtk.scanner import bundled_scanners, read_scanner
from support.cone_beam import cylinder, water_error_hu
from support.scans import voxels

pytest.importorskip("itk")


@pytest.fixture
def scanner(scanner_file):
    return read_scanner(scanner_file)


def scan(image, scanner, artefacts=False, seed=0):
    return acquire(Scan.of(image), scanner, 6, artefacts, np.random.default_rng(seed))


def error_hu(pair):
    return (voxels(pair.cbct) - voxels(pair.ct))[voxels(pair.mask) > 0]


@pytest.mark.parametrize("name", bundled_scanners())
def test_water_comes_back_within_10_hu_with_artefacts_off(name):
    error = water_error_hu(read_scanner(bundled_scanners()[name]), binning=20)
    assert abs(error.mean()) < 5
    assert np.percentile(abs(error), 95) <= 10


@pytest.mark.parametrize(("arc", "offset"), [(210, 0), (345, 0), (360, 0), (360, 15), (360, 25), (360, -120)])
def test_every_weighting_gives_back_the_ct(scanner, arc, offset):
    error = error_hu(scan(cylinder(marked=True), replace(scanner, arc_degrees=arc, offset_mm=offset)))
    assert abs(np.median(error)) < 8
    assert abs(error).mean() < 30


@pytest.mark.parametrize("seed", range(4))
def test_the_pair_lies_on_the_ct_whatever_its_orientation_and_wherever_the_patient_is(scanner, seed):
    rng = np.random.default_rng(seed)
    ct = cylinder(marked=True, centre_mm=rng.uniform(-100, 100, 2))
    ct.SetDirection(sitk.Euler3DTransform((0, 0, 0), *rng.uniform(-0.3, 0.3, 3)).GetMatrix())
    ct = sitk.DICOMOrient(ct, ["RAS", "SPL", "LAI", "PIR"][seed])
    pair = scan(ct, scanner, seed=seed)
    by_position = voxels(sitk.Resample(ct, pair.ct, defaultPixelValue=-1000))
    body = voxels(pair.mask) > 0
    assert body.sum() * np.prod(pair.mask.GetSpacing()) / (len(body) * pair.mask.GetSpacing()[2]) == pytest.approx(
        np.pi * 80**2, rel=0.05
    )
    for image in (pair.ct, pair.cbct):
        assert np.corrcoef(voxels(image)[body], by_position[body])[0, 1] > 0.9


def test_a_ct_shorter_than_the_cone_gives_only_its_own_slices_and_no_dark_ends(scanner):
    pair = scan(cylinder(slices=6), scanner)
    assert pair.cbct.GetDepth() * pair.cbct.GetSpacing()[2] == pytest.approx(30, abs=8)
    for plane, body in zip(voxels(pair.cbct), voxels(pair.mask) > 0, strict=True):
        assert abs(np.median(plane[body])) < 10
    with pytest.raises(CBCTError, match="only 5 mm long"):
        acquire(Scan(voxels(cylinder())[:1], Scan.of(cylinder()).grid), scanner, 6, False, np.random.default_rng(0))


def test_truncation_correction_tames_the_bright_rim(scanner):
    plain, corrected = (
        error_hu(scan(cylinder(330), replace(scanner, truncation_correction=share))) for share in (0, 0.3)
    )
    assert np.percentile(plain, 95) > 300
    assert abs(corrected).mean() < abs(plain).mean() / 3


def test_the_beam_cups_a_cylinder(scanner):
    pair = scan(cylinder(), scanner, artefacts=True)
    plane, body = voxels(pair.cbct)[4], voxels(pair.mask)[4] > 0
    y, x = np.argwhere(body).mean(0).round().astype(int)
    assert plane[y - 2 : y + 3, x - 2 : x + 3].mean() < plane[y - 2 : y + 3, x + 15 : x + 18].mean() - 20 < -40


def test_metal_stays_bright_in_both_images(scanner):
    ct = cylinder()
    ct[56:72, 56:72, :] = 30_000
    pair = scan(ct, replace(scanner, hardening=0.025), artefacts=True)
    metal = voxels(pair.ct) == 30_000
    assert metal.any()
    assert voxels(pair.cbct)[metal].min() > 500
