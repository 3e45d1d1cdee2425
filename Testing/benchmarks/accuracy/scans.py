"""The scans that the accuracy figures are measured on, and the shapes that are put into them."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.cases import body_of
from support.scans import like, voxels
from support.shared_data import shared_data

TEST_CTS = ("pelvis_02", "pelvis_05", "abdomen_04", "thorax_09", "headneck_03", "headneck_10")
CATPHANS = ("catphan-varian-head", "catphan-varian-thorax")


@cache
def whole_ct(name):
    return sitk.DICOMOrient(sitk.ReadImage(shared_data(f"ct/{name}.nrrd")), "LPS")


def ct_part(name, share=0.5, length_mm=120):
    """A scan's length of a CT, around a share of its own length."""
    ct = whole_ct(name)
    count = round(length_mm / ct.GetSpacing()[2])
    first = max(0, round(share * ct.GetDepth() - count / 2))
    return ct[:, :, first : first + count]


def middle(image, length_mm):
    """Three slices at least."""
    count = max(3, round(length_mm / image.GetSpacing()[2]))
    first = (image.GetDepth() - count) // 2
    return image[:, :, first : first + count]


@cache
def real_slices():
    return dict(np.load(shared_data("real/slices.npz")))


def offsets_mm(image, centre):
    """Each voxel's (z, y, x) from the voxel `centre`."""
    axes = zip(np.indices(image.GetSize()[::-1], sparse=True), centre, image.GetSpacing()[::-1], strict=True)
    return [((index - origin) * mm).astype(np.float32) for index, origin, mm in axes]


def distance_mm(image, centre, rod=False):
    z, y, x = offsets_mm(image, centre)
    return np.sqrt((0 if rod else 1) * z**2 + y**2 + x**2)


def axis_distance_mm(image):
    return distance_mm(image, (0, *ndimage.center_of_mass((voxels(image) > -500).mean(0))), rod=True)


def scaled(image, gain):
    return like(image, (voxels(image) + 1000) * gain - 1000)


def noisy(image, seed=0, noise_hu=12):
    hu = voxels(image)
    return like(image, hu + noise_hu * np.random.default_rng(seed).standard_normal(hu.shape, np.float32) * (hu > -990))


def shaded(image, centre=0.85, rise=0.12, seed=0):
    return noisy(scaled(image, centre + rise * (axis_distance_mm(image) / 170) ** 2), seed)


def cupped(image, depth_hu):
    """Darker on the axis, and unchanged at the skin's mean distance."""
    radius_mm, body = axis_distance_mm(image), voxels(image) > -500
    return scaled(image, 1 - depth_hu / 1000 * (1 - radius_mm**2 / (2 * np.mean(radius_mm[body] ** 2))))


def share_nearby(image, mask, width_mm):
    size = np.maximum(np.round(width_mm / np.array(image.GetSpacing()[::-1])), 1).astype(int)
    return ndimage.uniform_filter(mask.astype(np.float32), size, mode="nearest")


def deepest(image, mask, width_mm=60):
    """The voxel that has most of `mask` around it."""
    return np.unravel_index(share_nearby(image, mask, width_mm).argmax(), mask.shape)


def spread_out(image, allowed, count, rng, apart_mm):
    """Up to `count` random voxels of `allowed`, no two of them near each other in plane."""
    candidates, chosen = rng.permutation(np.argwhere(allowed)), []
    while len(candidates) and len(chosen) < count:
        chosen.append(candidates[0])
        candidates = candidates[np.hypot(*(candidates - chosen[-1])[:, 1:].T) * image.GetSpacing()[0] > apart_mm]
    return chosen


def moved_hu(image, result):
    hu = voxels(image)
    return np.abs(voxels(result) - hu)[body_of(hu)].mean()
