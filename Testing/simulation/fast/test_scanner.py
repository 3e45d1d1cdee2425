import pytest
import torch

from cbct_correction.simulation.fast.draws import Draws
from cbct_correction.simulation.fast.patients import Patients
from cbct_correction.simulation.fast.scanner import Mix, scan
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso

GRID = Grid.centred(3, 6.0, 64, 8.0)
TORSOS = torso(GRID).expand(12, -1, -1, -1)


@pytest.mark.parametrize(
    ("mix", "least_hu", "most_hu"),
    [(Mix(1, 0, 0, 0), 0, 0), (Mix(0, 1, 0, 0), 15, 60), (Mix(0, 0, 1, 0), 2, 30), (Mix(0, 0, 0, 0), 80, 300)],
)
def test_each_kind_of_scanner_has_its_size_of_error(mix, least_hu, most_hu):
    scans = scan(Patients(TORSOS, 0 * TORSOS, torch.ones(12, 1, 1, 1)), mix, Draws(12, GRID, 0))
    assert least_hu <= 1000 * (scans.scan - scans.truth)[scans.truth > 0.5].abs().mean() <= most_hu
    assert not scans.scan[scans.in_view == 0].any()
