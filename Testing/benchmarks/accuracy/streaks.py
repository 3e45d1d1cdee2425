"""What the second stage does to image quality and to small things that are really there."""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom

from benchmarks.accuracy import real, scans
from benchmarks.accuracy.corrector import destreaked
from benchmarks.accuracy.disease import contrast_kept, spread
from support.scans import voxels

_THINGS = {
    "8 mm lesions": (4, (-0.1, -0.05, 0.05, 0.1)),
    "24 mm lesions": (12, (-0.1, -0.05, 0.05, 0.1)),
    "10 mm gas pockets": (5, (-1,)),
    "gold seeds": (1.6, (3,)),
}
"""The radius in mm, and the changes of density."""


def catphans(correct):
    """pylinac's figures for the scan, and for the result of each stage."""
    table = {}
    for name in scans.CATPHANS:
        volume = real(name)
        corrected = correct(volume.image)
        images = {"scan": volume.image, "model": corrected, "destreaked": destreaked(corrected)}
        analyses = {stage: _analysed(volume, voxels(image)) for stage, image in images.items()}
        inserts = {
            stage: [roi.pixel_value for roi in phantom.ctp404.rois.values()] for stage, phantom in analyses.items()
        }
        for (stage, phantom), earlier in zip(analyses.items(), ("scan", "scan", "model"), strict=True):
            rois = phantom.ctp404.rois
            table[f"{name}, {stage}"] = {
                "cnr": (rois["Delrin"].mean - rois["Poly"].mean) / np.hypot(rois["Delrin"].std, rois["Poly"].std),
                "low_contrast_cnr": phantom.ctp515.rois["15"].contrast_to_noise,
                "noise": np.mean([roi.std for roi in phantom.ctp486.rois.values()]),
                "mtf50": phantom.ctp528.mtf.relative_resolution(50),
                "uniformity": np.ptp([roi.pixel_value for roi in phantom.ctp486.rois.values()]),
                "worst_insert_moved": np.abs(np.subtract(inserts[stage], inserts[earlier])).max(),
                "worst_insert_error": max(abs(roi.value_diff) for roi in rois.values()),
            }
    return table


def small_things(correct):
    """The share of the contrast that the second stage leaves."""
    rng, kept = np.random.default_rng(5), defaultdict(list)
    hosts = [("real", scans.middle(real("abdomen-cbct").image, 40))]
    hosts += [("simulated", scans.shaded(scans.ct_part(name, 0.4, 40))) for name in scans.TEST_CTS[:3]]
    for kind, scan in hosts:
        host = correct(scan)
        plain, tissue = voxels(destreaked(host)) + 1000, abs(voxels(host)) < 250
        allowed = scans.share_nearby(host, tissue, 26) > 0.97
        allowed &= (np.arange(len(allowed)) == len(allowed) // 2)[:, None, None]
        for name, (radius_mm, contrasts) in _THINGS.items():
            for contrast in contrasts:
                distances = [scans.distance_mm(host, place) for place in scans.spread_out(host, allowed, 5, rng, 60)]
                changed = scans.scaled(host, 1 + contrast * (np.min(distances, 0) <= radius_mm))
                ratio = (voxels(destreaked(changed)) + 1000) / plain.clip(min=1)
                kept[f"{name}, {kind}"] += [contrast_kept(ratio, mm, tissue, contrast, radius_mm) for mm in distances]
    return {name: spread(shares) for name, shares in sorted(kept.items())}


def invented(correct):
    """The strongest false spot of 8 mm in the soft tissue of a shaded CT, in HU, before and after the second stage."""
    table = {}
    for name in scans.TEST_CTS[:4]:
        ct = scans.ct_part(name, 0.4, 40)
        host, soft = correct(scans.shaded(ct)), scans.share_nearby(ct, abs(voxels(ct)) < 200, 12) > 0.99
        table[name] = {}
        for stage, image in (("model", host), ("destreaked", destreaked(host))):
            error = voxels(image) - voxels(ct)
            spots = scans.share_nearby(ct, error, 8) - scans.share_nearby(ct, error, 24)
            table[name][stage] = np.abs(spots[soft]).max()
    return table


def _analysed(volume, hu):
    from pylinac import CatPhan504

    with tempfile.TemporaryDirectory() as folder:
        for number, (source, plane) in enumerate(zip(volume.source, hu, strict=True)):
            header = source.header.copy()
            header.PixelRepresentation, header.RescaleSlope, header.RescaleIntercept = 0, 1, -1000
            header.add_new("PixelData", "OW", (plane.clip(min=-1000) + 1000).astype("<u2").tobytes())
            pydicom.dcmwrite(Path(folder, f"{number}.dcm"), header)
        phantom = CatPhan504(folder)
        phantom.analyze()
    return phantom
