"""Whether disease survives the correction. Each part takes the correction, as a function of an image."""

from collections import defaultdict

import numpy as np
from scipy import ndimage

from benchmarks.accuracy import real, scans, tool
from benchmarks.cases import body_of
from support.scans import like, voxels

CONTRASTS = (-0.1, 0.1, 0.3)
_LESION_RADIUS_MM = 12


def organs(correct, guided=False):
    """The mean error in HU inside a diseased organ of a shaded CT."""
    table = {}
    for name, (ct, region, hu) in diseased_organs().items():
        truth = like(ct, np.where(region, hu, voxels(ct)).astype(np.float32))
        error = voxels(correct(scans.shaded(truth), ct if guided else None)) - voxels(truth)
        table[name] = error[ndimage.binary_erosion(region, np.ones((1, 5, 5)))].mean()
    return table


def guided_organs(correct):
    """The same, guided by the healthy CT."""
    return organs(correct, guided=True)


def diseased_organs():
    """Each is a healthy CT, a region, and the values that disease gives it."""
    cases, thorax = {}, scans.ct_part("thorax_09", 0.55, 160)
    hu = voxels(thorax)
    lungs = ndimage.binary_opening((hu < -500) & body_of(hu), np.ones((1, 3, 3)))
    left = np.arange(hu.shape[2]) > ndimage.center_of_mass(hu > -500)[2]
    cases["left lung at -400 HU"] = thorax, lungs & left, -400
    cases["right lung at -500 HU"] = thorax, lungs & ~left, hu - 500 - hu[lungs].mean()
    for name, ct in (
        ("pelvis_05", scans.whole_ct("pelvis_05")[:, :, 62:94]),
        ("abdomen_04", scans.ct_part("abdomen_04", 0.65)),
    ):
        hu = voxels(ct)
        solid = ndimage.binary_opening(abs(ndimage.uniform_filter(hu, (1, 3, 3)) - 100) < 80, np.ones((1, 7, 7)))
        liver = solid & (scans.distance_mm(ct, scans.deepest(ct, solid)) < 90)
        cases[f"liver of {name} at -30 HU"] = ct, liver, hu - 30 - hu[liver].mean()
    for name, ct in (
        ("pelvis_02", scans.whole_ct("pelvis_02")[:, :, 50:100]),
        ("pelvis_05", scans.ct_part("pelvis_05", 0.25)),
    ):
        z, y, x = ndimage.center_of_mass(voxels(ct) > -500)
        cases[f"bladder of {name} at 300 HU"] = ct, scans.distance_mm(ct, (z, y - 10, x)) < 55, 300
    return cases


def lesions(correct):
    """The share of a 24 mm lesion's contrast that is left: in fat, in muscle and on their border."""
    rng, kept = np.random.default_rng(2), defaultdict(list)
    cbct = real("abdomen-cbct").image
    middle = cbct.GetDepth() // 2
    pairs = [
        ("real abdomen", cbct[:, :, middle - 15 : middle + 15]),
        ("real abdomen, 6 slices", cbct[:, :, middle : middle + 6]),
    ]
    pairs += [("shaded CTs", scans.shaded(scans.ct_part(name, 0.4, 70))) for name in scans.TEST_CTS[:4]]
    pairs += [("real slices", tool("slices")["stack"](pair[0])) for pair in list(scans.real_slices().values())[::4]]
    for group, scan in pairs:
        plain = correct(scan)
        for contrast in CONTRASTS:
            for rod in (False, True):
                distances = [scans.distance_mm(scan, place, rod) for place in _places(plain, rng)]
                if distances:
                    gain = 1 + contrast * (np.min(distances, 0) <= _LESION_RADIUS_MM)
                    ratio = (voxels(correct(scans.scaled(scan, gain))) + 1000) / (voxels(plain) + 1000).clip(min=1)
                    tissue = abs(voxels(plain)) < 250
                    kept[group] += [contrast_kept(ratio, distance, tissue, contrast) for distance in distances]
    return {group: spread(shares) for group, shares in kept.items()}


def contrast_kept(ratio, distance_mm, tissue, contrast, radius_mm=_LESION_RADIUS_MM):
    """`ratio` is the result with a lesion over the result without."""
    around = (distance_mm > radius_mm + 4) & (distance_mm < radius_mm + 14) & tissue
    return (ratio[(distance_mm <= radius_mm * 5 / 6) & tissue].mean() / ratio[around].mean() - 1) / contrast


def spread(shares):
    return {"count": len(shares), "mean": np.mean(shares), "lowest": min(shares), "highest": max(shares)}


def _places(image, rng):
    hu = ndimage.uniform_filter(voxels(image), (1, 3, 3))
    soft, fat = (scans.share_nearby(image, mask, 26) for mask in (abs(hu) < 200, hu < -35))
    allowed = (soft > 0.97) & (np.arange(len(hu)) == len(hu) // 2)[:, None, None]
    places = []
    for kind in rng.permutation([fat > 0.8, fat < 0.1, abs(fat - 0.5) < 0.15]):
        for place in scans.spread_out(image, allowed & kind, 1, rng, 0):
            places.append(place)
            allowed = allowed & (scans.distance_mm(image, place) > 70)
    return places
