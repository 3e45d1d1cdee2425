import numpy as np
import pytest
from scipy import ndimage

from cbct_correction.image.resampling import regridded
from cbct_correction.image.scan import Scan
from cbct_correction.registration.deformable import STIFF, SUPPLE, register_deformable
from cbct_correction.registration.deformation import Deformation
from support.bodies import GRID, body, rigid, shaded
from support.deforming import bulge, deformed, textured

EVERYWHERE = np.ones(GRID.shape, bool)


@pytest.mark.parametrize("bending", [STIFF, SUPPLE])
def test_a_bulge_of_10_mm_is_found_within_2_mm_through_shading_and_in_whole_numbers(bending):
    truth, ct = bulge((6, -8, 0)), textured()
    scan = Scan(shaded(deformed(ct, truth)).astype(np.int16), GRID)
    found = register_deformable(scan, Scan(ct.astype(np.int16), GRID), EVERYWHERE, bending=bending)
    landmarks = np.random.default_rng(0).uniform(-1, 1, (200, 3)) * (40, 40, 20)
    assert np.linalg.norm(truth.at(landmarks), axis=1).mean() > 7
    assert np.linalg.norm(found.at(landmarks) - truth.at(landmarks), axis=1).mean() < 2


def test_the_field_does_not_fold_even_between_unrelated_scans():
    scan, ct = (Scan(ndimage.gaussian_filter(textured(seed, 900), 1), GRID) for seed in (1, 2))
    assert register_deformable(scan, ct, EVERYWHERE, bending=SUPPLE / 100).least_jacobian() > 0.1


@pytest.mark.parametrize("slices", [24, 2])
def test_a_scan_stays_where_it_is_on_itself(slices):
    ct = Scan(body(), GRID).cropped(np.s_[:slices, :, :])
    assert abs(register_deformable(ct, ct, EVERYWHERE[:slices], bending=SUPPLE).at(GRID.corners() / 2)).max() < 0.5


@pytest.mark.parametrize("scales", [(1, 1, 1), (0.5, 1.2, 1), (1, 1, -0.3)])
def test_the_jacobian_of_a_scaling_is_its_determinant(scales):
    nodes = regridded(GRID.moved(rigid((10, 20, 30))), 30.0)
    places = nodes.positions(np.moveaxis(np.indices(nodes.shape), 0, -1))
    shifts = np.moveaxis(places * scales - places, -1, 0)
    assert Deformation(nodes, shifts).least_jacobian() == pytest.approx(np.prod(scales), abs=1e-4)
