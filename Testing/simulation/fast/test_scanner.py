import pytest
import torch

from cbct_correction.simulation.fast.calibration import mildly_shaded
from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.patients import Patients
from cbct_correction.simulation.fast.scanner import scan
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso

GRID = Grid.centred(3, 6.0, 64, 8.0)
TORSOS = torso(GRID).expand(12, -1, -1, -1)
HUMAN = torch.ones(len(TORSOS), 1, 1, 1)


@pytest.mark.parametrize(("unshaded", "least_hu", "most_hu"), [(1, 2, 30), (0, 80, 300)])
def test_each_kind_of_scanner_has_its_size_of_error(unshaded, least_hu, most_hu):
    scans = scan(Patients(TORSOS, 0 * TORSOS, HUMAN), unshaded, Draws(len(TORSOS), GRID, 0))
    assert least_hu <= 1000 * (scans.scan - scans.truth)[scans.truth > 0.5].abs().mean() <= most_hu
    assert not scans.scan[scans.in_view == 0].any()


@pytest.mark.parametrize(("is_shaded", "least_hu", "most_hu"), [(0, 0, 3), (1, 5, 150)])
def test_every_mild_scanner_shades_a_little_and_no_perfect_one(is_shaded, least_hu, most_hu):
    shading = mildly_shaded(TORSOS, is_shaded * HUMAN, HUMAN, Draws(len(TORSOS), GRID, 0))
    for error in shading.apply(TORSOS) - TORSOS:
        assert least_hu <= 1000 * error[TORSOS[0] > 0.5].abs().mean() <= most_hu
