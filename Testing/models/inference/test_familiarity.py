import numpy as np
import pytest
import torch

from cbct_correction import CBCTWarning, correct
from cbct_correction.models.inference.familiarity import unfamiliarity_note
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.simulation.physics.phantoms import torso
from support.scans import like, small_pair, voxels

GRID = Grid.centred(4, 40.0, 96, 4.0)
TORSO = torso(GRID)
SKELETON, NOISY = TORSO * (TORSO > 1.2), TORSO + 0.17 * (TORSO > 0.5) * (-1) ** torch.arange(96) / 2


def test_a_strongly_shaded_patient_is_familiar():
    assert unfamiliarity_note(0.55 * TORSO, TORSO) == ""


@pytest.mark.parametrize(
    ("seen", "corrected", "reason"),
    [
        (TORSO * (GRID.radius < 15), TORSO * (GRID.radius < 15), "too small"),
        (0.3 * TORSO, TORSO, "multiplied by 3.3"),
        (SKELETON, SKELETON, "soft tissue"),
        (NOISY, NOISY, "noisier"),
    ],
)
def test_a_strange_scan_gets_its_reason(seen, corrected, reason):
    assert reason in unfamiliarity_note(seen, corrected)


def test_the_note_reaches_the_user():
    ct = small_pair()[1][:, :, 8:12]
    hu = voxels(ct)
    hu[hu > -500] += np.random.default_rng(0).normal(0, 350, (hu > -500).sum())
    with pytest.warns(CBCTWarning, match="unlike those the model was trained on"):
        correct(like(ct, hu))
