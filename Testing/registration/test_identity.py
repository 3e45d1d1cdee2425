import numpy as np

from cbct_correction.registration.identity import check_identity, is_mirrored
from support.bodies import X, Y, Z, scan, shaded
from support.deforming import textured
from support.guiding import patient


def test_a_mirrored_ct_is_told_though_its_skeleton_is_symmetrical():
    spine = np.hypot(X, Y - 30) < 22
    ct = np.where(spine, np.where(np.cos(Z / 2.5) * np.cos(X / 4) > 0, 700, 100), textured().clip(max=50))
    today = scan(shaded(ct))
    assert check_identity(today, scan(ct)) == ""
    assert check_identity(today, scan(ct[:, :, ::-1])) == "it is mirrored left to right"


def test_a_symmetrical_phantom_is_not_mirrored():
    phantom = np.where(np.hypot(X, Y) < 90, 0.0, -1000)
    noisy = phantom + np.random.default_rng(0).normal(0, 30, phantom.shape) * (phantom == 0)
    assert not is_mirrored(scan(shaded(noisy)), scan(phantom))


def test_another_patient_is_told_by_the_bones():
    assert "bones do not match" in check_identity(scan(shaded(patient(seed=1))), scan(patient(seed=2)))
