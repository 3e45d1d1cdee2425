"""Scores a method on a scan, once: the figures and a slice are kept under the two's keys."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from cbct_correction.image.grid import VoxelGrid, bounding_box
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import replacing


def key_of(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Method:
    name: str
    key: str
    """Changes whenever its results would."""
    make: Callable
    """Returns the function that corrects. It is called only if a result is missing."""

    @cached_property
    def correct(self):
        return self.make()


@dataclass(frozen=True)
class Result:
    figures: dict
    plane: np.ndarray


def result_of(method, scan, work):
    path = work / "results" / f"{key_of(method.key, scan.digest())}.npz"
    if not path.exists():
        print(f"Scoring {method.name}", flush=True)
        cbct = scan.read("cbct")
        image = method.correct(cbct) if method.make else scan.read("ct")
        figures = scan.figures(image) if method.make else {}
        with replacing(path) as draft:
            np.savez_compressed(draft, figures=json.dumps(figures), plane=_middle_slice(image, cbct))
    with np.load(path) as stored:
        return Result(json.loads(str(stored["figures"])), stored["plane"])


TRUTH = Method("CT", "ct", None)


def _middle_slice(image, cbct):
    """Of the CBCT's field of view."""
    scan = Scan.of(cbct)
    z, y, x = bounding_box(scan.hu > -990)
    middle = (z.start + z.stop) // 2
    plane = Scan(sitk.GetArrayFromImage(image).astype(np.float32), VoxelGrid.of(image)).on(
        scan.grid.cropped((slice(middle, middle + 1), y, x))
    )[0]
    return np.nan_to_num(plane, nan=-1000).astype(np.int16)
