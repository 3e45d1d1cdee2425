"""Counts missed cuts and false alarms over seeded placements of a field of view: `make benchmark-truncation`."""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import ndimage

from cbct_correction import read_volume
from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.image.body import body_of
from cbct_correction.image.scan import Scan
from support.shared_data import shared_data

LENGTH_MM, MARGIN_MM = 160, 40
DIAMETERS_MM = (200, 520)
LEAST_CUT_MM, LEAST_CLEARANCE_MM = 10, 5
EDGES = ("sharp", "sharp", "blurred", "tilted")
"""As a scanner writes it, after resampling, and after a rotation by `TILT`."""
TILT = np.radians(1.5)


class Patient:
    """A CT with room around it, and the points of its skin."""

    def __init__(self, path):
        ct = Scan.cleaned(read_volume(path).image, compact=True)
        self.name, self.grid, self.pixel_mm = path.stem, ct.grid, ct.grid.spacing_mm[1]
        body = body_of(ct)
        # Slices in which the CT's own grid or field comes near the skin may be cut already.
        y, x = np.indices(body.shape[1:]) - (np.array(body.shape[1:]) - 1)[:, None, None] / 2
        rim = np.hypot(y, x) > len(y) / 2 - 2
        self.whole = body.any((1, 2)) & ~body[:, rim].any(1)
        margin = round(MARGIN_MM / self.pixel_mm)
        self.hu = np.pad(ct.hu, ((0, 0), (margin,) * 2, (margin,) * 2), constant_values=-1000)
        skin = np.argwhere(body & ~ndimage.binary_erosion(body, np.ones((1, 3, 3))))
        self.skin_slice, self.skin_mm = skin[:, 0], (skin[:, 1:] + margin) @ [self.pixel_mm, 1j * self.pixel_mm]
        self.noise = np.random.default_rng(0).normal(0, 12, self.hu.shape).astype(np.float32)
        y, x = np.indices(self.hu.shape[1:]) * self.pixel_mm
        self.places_mm = (y + 1j * x).astype(np.complex64)

    def slab(self, rng):
        """Up to `LENGTH_MM` of whole slices."""
        runs, _ = ndimage.label(self.whole)
        slices = np.flatnonzero(runs == np.bincount(runs[self.whole]).argmax())
        count = min(len(slices), round(LENGTH_MM / self.grid.spacing_mm[0]))
        start = rng.integers(slices[0], slices[-1] - count + 2)
        return slice(start, start + count)

    def placement(self, rng, cut):
        """Slices, centre and radius of a field that cuts 10 to 100 mm off the body, or clears it by 5 to 40 mm."""
        while True:
            slab, radius_mm = self.slab(rng), rng.uniform(*DIAMETERS_MM) / 2
            skin_mm = self.skin_mm[(self.skin_slice >= slab.start) & (self.skin_slice < slab.stop)]
            centre_mm = skin_mm.mean() + rng.uniform(0, 0.7 * radius_mm) * np.exp(2j * np.pi * rng.random())
            depth_mm = abs(skin_mm - centre_mm).max() - radius_mm
            if LEAST_CUT_MM <= depth_mm <= 100 if cut else LEAST_CLEARANCE_MM <= -depth_mm <= 40:
                return slab, centre_mm, radius_mm, depth_mm

    def scan(self, slab, centre_mm, radius_mm, air, edge):
        heights_mm = (np.arange(slab.stop - slab.start) - (slab.stop - slab.start) / 2) * self.grid.spacing_mm[0]
        drift_mm = TILT * np.exp(1j * radius_mm) * heights_mm[:, None, None] if edge == "tilted" else 0
        distance_mm = abs(self.places_mm - np.complex64(centre_mm + drift_mm))
        inside_mm = radius_mm - distance_mm
        share = (inside_mm / self.pixel_mm / 1.5 + 0.5).clip(0, 1) if edge != "sharp" else inside_mm > 0
        density = (self.hu[slab] + 1000) * (0.85 + 0.12 * (distance_mm / 170) ** 2).clip(max=1.1).astype(np.float32)
        density += self.noise[slab]
        if air == "clipped":
            density *= density > 100
        hu = (density.clip(min=0) * share.astype(np.float32) - 1000).astype(np.int16)
        return Scan(hu, replace(self.grid, shape=hu.shape))


def placements(split, count):
    """Half of them cut. The air is noisy or clipped to -1000 HU."""
    patients = [Patient(subject.path) for subject in list_subjects(shared_data("ct"), split)]
    patients = [patient for patient in patients if patient.whole.sum() >= 10]
    rng = np.random.default_rng(1)
    for number in range(count):
        patient, air, edge = rng.choice(patients), rng.choice(["noisy", "clipped"]), rng.choice(EDGES)
        *field, depth_mm = patient.placement(rng, cut=number % 2)
        yield patient.name, air, edge, depth_mm, patient.scan(*field, air, edge)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", choices=("train", "test"))
    parser.add_argument("--placements", type=int, default=1000)
    arguments = parser.parse_args()
    tried, wrong = Counter(), Counter()
    for name, air, edge, depth_mm, scan in placements(arguments.split, arguments.placements):
        kind = ("missed cuts" if depth_mm > 0 else "false alarms", f"{air} air, {edge} edge")
        tried[kind] += 1
        if scan.field_of_view.cuts_body != (depth_mm > 0):
            wrong[kind] += 1
            print(f"{name}, {kind[1]}: wrong at a depth of {depth_mm:.0f} mm")
    for kind in sorted(tried):
        print(*kind, f"{wrong[kind]} of {tried[kind]}", sep=": ")


if __name__ == "__main__":
    main()
