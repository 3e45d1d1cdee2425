"""Whether mild shading is removed, and good scans are left as they are."""

import numpy as np
from scipy import ndimage

from benchmarks.accuracy import real, scans
from support.scans import like, voxels


def mild_shading(correct):
    """The share of the shading that is left, in soft tissue."""
    rng, left = np.random.default_rng(3), {}

    def measure(kind, clean, scan, where=True):
        before, after = (voxels(image) - voxels(clean) for image in (scan, correct(scan)))
        soft = (abs(voxels(clean)) < 200) & where
        left.setdefault(kind, []).append(np.abs(after[soft]).mean() / np.abs(before[soft]).mean())

    for name in scans.TEST_CTS:
        ct = scans.ct_part(name, 0.5, 70)
        measure("offset of -40 HU", ct, like(ct, voxels(ct) - 40))
        for depth_hu in (15, 30, 50):
            measure(f"cupping of {depth_hu} HU", ct, scans.cupped(ct, depth_hu))
        for width_mm, depth in ((60, 0.2), (40, 0.15)):
            (place,) = scans.spread_out(ct, abs(voxels(ct)) < 150, 1, rng, 0)
            bell = np.exp(-0.5 * (scans.distance_mm(ct, place) / width_mm) ** 2)
            measure("local shading", ct, scans.scaled(ct, 1 - depth * bell), bell > 0.5)
    for name in scans.CATPHANS:
        phantom = scans.middle(real(name).image, 70)
        for depth_hu in (30, 50, 100):
            measure(f"CatPhan, cupping of {depth_hu} HU", phantom, scans.cupped(phantom, depth_hu))
    return {kind: {"mean": np.mean(shares), "worst": max(shares)} for kind, shares in left.items()}


def day_to_day(correct):
    """The mean error of one mildly shaded patient, set up a few voxels differently on each day."""
    rng, ct, errors = np.random.default_rng(4), scans.ct_part("pelvis_02", 0.45, 100), []
    for day in range(6):
        first = rng.integers(6)
        today = ct[:, :, int(first) : int(first) + 28]
        today = like(today, ndimage.shift(voxels(today), (0, *rng.integers(-4, 5, 2)), order=0, cval=-1000))
        error = voxels(correct(scans.shaded(today, 0.94, 0.02, day))) - voxels(today)
        errors.append(error[abs(voxels(today)) < 200].mean())
    return {"lowest": min(errors), "highest": max(errors)}


def good_scans(correct):
    """The mean change in the body, in HU."""
    groups = {
        "clean CTs": [scans.ct_part(name) for name in scans.TEST_CTS] + [scans.middle(real("abdomen-ct").image, 120)],
        "three slices": [
            scans.middle(scans.ct_part(name, share), 0) for name in scans.TEST_CTS for share in (0.3, 0.5, 0.75)
        ],
        "CatPhans": [real(name).image for name in scans.CATPHANS],
    }
    moved = {group: [scans.moved_hu(image, correct(image)) for image in images] for group, images in groups.items()}
    for name in ("headneck_03", "headneck_10"):
        head = scans.ct_part(name, 0.75)
        bone = voxels(head) > 200
        skull = like(head, np.where(bone, voxels(head), -1000))
        moved.setdefault("dry skulls", []).append(np.abs(voxels(correct(skull)) - voxels(skull))[bone].mean())
    return {group: {"mean": np.mean(values), "worst": max(values)} for group, values in moved.items()}
