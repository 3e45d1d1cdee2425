"""Measures a model against every figure of its card: `make accuracy`."""

import argparse
import json
import runpy
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.cases import body_of, corrected, simulated_pair
from benchmarks.peers import n4
from cbct_correction import load_model, read_volume
from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.models.catalog import find_model
from cbct_correction.models.model import save_model
from support.scans import like, voxels
from support.shared_data import shared_data

SCANS_PER_SITE = 6


def real(name):
    return read_volume(shared_data(f"real/{name}.zip"))


def cts_by_site():
    sites = defaultdict(list)
    for subject in list_subjects(shared_data("ct"), "test"):
        sites[subject.site].append(read_volume(subject.path).image)
    return sites


def scorer():
    """The scoring script that comes with the data, and shares no code with the product."""
    return runpy.run_path(str(shared_data("../tools/score.py")))["score"]


def real_abdomen(model):
    score = scorer()
    cbct, ct = real("abdomen-cbct").image, real("abdomen-ct").image
    results = {"uncorrected": cbct, "n4": n4(cbct), "model": corrected(cbct, model)}
    return {name: score(cbct, image, ct) for name, image in results.items()}


def simulated(model):
    table = {}
    for site, cts in cts_by_site().items():
        rng, rows = np.random.default_rng(1), []
        for number in range(SCANS_PER_SITE):
            cbct, truth, body = simulated_pair(cts[number % len(cts)], rng)
            hu = voxels(truth)
            errors = [voxels(image) - hu for image in (cbct, n4(cbct), corrected(cbct, model))]
            rows.append([*(np.abs(error[body]).mean() for error in errors), errors[2][body & (abs(hu) < 150)].mean()])
        table[site] = dict(zip(("uncorrected", "n4", "model", "bias"), np.mean(rows, 0), strict=True))
        table[site]["worst_bias"] = max((row[3] for row in rows), key=abs)
        table[site]["worst_share_of_n4"] = max(row[2] / row[1] for row in rows)
    return table


def lesions(model):
    """The share of a 24 mm lesion's relative contrast that is left, at random places deep in soft tissue."""
    rng = np.random.default_rng(2)
    scans = {"real": [(real("abdomen-cbct").image, real("abdomen-ct").image)] * 8, "simulated": []}
    for cts in cts_by_site().values():
        scans["simulated"] += [simulated_pair(ct, rng)[:2] for ct in (cts[0], cts[-1])]
    table = {}
    for kind, pairs in scans.items():
        kept = defaultdict(list)
        for cbct, ct in pairs:
            hu, spacing = voxels(cbct), np.array(cbct.GetSpacing()[::-1])
            soft = (abs(voxels(ct)) < 200) & (hu > -700)
            places = np.argwhere(ndimage.minimum_filter(soft, np.round(24 / spacing).astype(int), mode="constant"))
            axes = zip(np.indices(hu.shape, sparse=True), rng.choice(places), spacing, strict=True)
            distance = np.sqrt(sum(((index - centre) * mm).astype(np.float32) ** 2 for index, centre, mm in axes))
            plain = voxels(corrected(cbct, model)) + 1000
            for contrast in (-0.1, 0.1, 0.3):
                with_lesion = like(cbct, np.where(distance <= 12, (hu + 1000) * (1 + contrast) - 1000, hu))
                after = voxels(corrected(with_lesion, model)) + 1000
                inside, around = (
                    after[region].mean() / plain[region].mean()
                    for region in (distance <= 10, (distance > 16) & (distance < 26) & soft)
                )
                kept[f"{contrast:+.0%}"].append((inside / around - 1) / contrast)
        table[kind] = {name: {"mean": np.mean(v), "lowest": min(v), "highest": max(v)} for name, v in kept.items()}
    return table


def clean_cts(model):
    """The largest mean change of any one CT."""
    table = {}
    for site, cts in {**cts_by_site(), "planning CT of the real abdomen": [real("abdomen-ct").image]}.items():
        rows = []
        for ct in cts:
            hu = voxels(ct)
            moved, body = np.abs(voxels(corrected(ct, model)) - hu), body_of(hu)
            rows.append((moved[body].mean(), moved[body & (hu > 250)].mean()))
        table[site] = dict(zip(("body", "bone"), np.max(rows, 0), strict=True))
    return table


def catphans(model):
    table = {}
    for name in ("catphan-varian-head", "catphan-varian-thorax"):
        volume = real(name)
        before, after = voxels(volume.image), voxels(corrected(volume.image, model))
        (inserts_before, range_before), (inserts_after, range_after) = (_pylinac(volume, hu) for hu in (before, after))
        table[name] = {
            "moved": np.abs(after - before)[body_of(before)].mean(),
            "uniformity_before": range_before,
            "uniformity_after": range_after,
            "worst_insert_further_from_nominal": max(inserts_after - inserts_before),
        }
    return table


def _pylinac(volume, hu):
    """Each insert's distance from nominal, and the range of the uniformity ROIs."""
    from pylinac import CatPhan504

    with tempfile.TemporaryDirectory() as folder:
        for number, (source, plane) in enumerate(zip(volume.source, hu, strict=True)):
            header = source.header.copy()
            header.PixelRepresentation, header.RescaleSlope, header.RescaleIntercept = 0, 1, -1000
            header.add_new("PixelData", "OW", (plane + 1000).astype("<u2").tobytes())
            pydicom.dcmwrite(Path(folder, f"{number}.dcm"), header)
        phantom = CatPhan504(folder)
        phantom.analyze()
    inserts = np.array([abs(roi.value_diff) for roi in phantom.ctp404.rois.values()])
    return inserts, np.ptp([roi.pixel_value for roi in phantom.ctp486.rois.values()])


PARTS = {part.__name__: part for part in (real_abdomen, simulated, lesions, clean_cts, catphans)}


def rounded(value):
    return {key: rounded(item) for key, item in value.items()} if isinstance(value, dict) else round(float(value), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--model", default="shading")
    parser.add_argument("--record", action="store_true", help="write the figures into the model's card")
    arguments = parser.parse_args()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    model, results = load_model(arguments.model), {}
    for name in arguments.parts or PARTS:
        results[name] = rounded(PARTS[name](model))
        print(
            name, *(f"  {row}: {json.dumps(figures)}" for row, figures in results[name].items()), sep="\n", flush=True
        )
    if arguments.record:
        card = replace(model.card, results=model.card.results | results)
        save_model(card, model.network, find_model(arguments.model))


if __name__ == "__main__":
    main()
