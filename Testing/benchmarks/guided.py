"""Measures correction with a planning CT against its targets: `make benchmark-guided`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.accuracy import real, rounded, scorer
from benchmarks.cases import body_of, corrected
from benchmarks.changes import LESION_CONTRAST, treatment_day
from cbct_correction import CBCTError, CorrectionOptions, load_model, read_volume
from cbct_correction.correction.guide import Guide
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.evaluation.depth.rays import water_equivalent_depths
from cbct_correction.image.filters import dilated, eroded
from cbct_correction.image.grid import VoxelGrid, bounding_box
from cbct_correction.image.masks import body_mask
from support.bodies import rigid
from support.scans import voxels
from support.shared_data import shared_data

NARROW_MM, WIDE_MM = 260, 460
NARROW_FOR_A_NECK_MM = 160


def guided(cbct, ct, model, extend=False):
    return run_correction(cbct, model, CorrectionOptions(device="cpu"), guide=Guide(ct, extend=extend)).image


def subjects(split):
    sites = defaultdict(list)
    for subject in list_subjects(shared_data("ct"), split):
        sites[subject.site].append(subject.path)
    return sites


def days(arguments, seed, diameters_mm, weight_loss_mm):
    """For each site, scans that take its subjects and `diameters_mm(site)` in turn."""
    for site, paths in subjects(arguments.split).items():
        rng = np.random.default_rng(seed)
        for number in range(arguments.scans):
            ct, choice = read_volume(paths[(number + number // 2) % len(paths)]).image, diameters_mm(site)
            yield site, treatment_day(ct, rng, choice[number % len(choice)], weight_loss_mm)


def changed(model, arguments):
    """Deformation, gas added and removed, a new lesion and 10 mm of weight loss."""
    rows = defaultdict(list)
    for site, day in days(arguments, 1, lambda _: (WIDE_MM, NARROW_MM), 10):
        box, spacing_mm = bounding_box(day.in_view), np.array(day.truth.GetSpacing()[::-1])
        images = (day.truth, corrected(day.cbct, model), guided(day.cbct, day.ct, model))
        truth, plain, hu = (voxels(image)[box] for image in images)
        in_view, lesion = day.in_view[box], day.lesion[box]
        body = body_of(truth) & in_view
        near = np.maximum(np.round(6 / spacing_mm), 1).astype(int)
        around = dilated(lesion, 2 * near) & ~dilated(lesion, near) & (abs(truth) < 150)
        contrast_hu = (truth[lesion].mean() + 1000) * LESION_CONTRAST / (1 + LESION_CONTRAST)
        kept = [
            1 + (error[lesion].mean() - error[around].mean()) / contrast_hu for error in (plain - truth, hu - truth)
        ]
        rows[site].append(
            {
                "water": abs(truth)[body].mean(),
                "model": abs(plain - truth)[body].mean(),
                "guided": abs(hu - truth)[body].mean(),
                "lesion_kept_by_model": kept[0],
                "lesion_kept": kept[1],
                "worst_outline_mm": outline_error_mm(hu, truth, in_view, spacing_mm),
                "total_pockets": len(pockets := pocket_values(hu, day.new_gas[box] & in_view)),
                "total_erased": sum(pockets > -500),
                "total_gone": len(pockets := pocket_values(hu, day.old_gas[box] & body)),
                "total_copied": sum(pockets < -500),
            }
        )
    table = {site: combined(found) for site, found in rows.items()}
    return {site: {"percent_lower": 100 * (1 - row["guided"] / row["model"]), **row} for site, row in table.items()}


def combined(rows):
    ways = {"worst": max, "total": sum}
    return {key: ways.get(key.split("_")[0], np.mean)([row[key] for row in rows]) for key in rows[0]}


def outline_error_mm(hu, truth, in_view, spacing_mm):
    """The mean distance from each skin to the other, inside the field: the area between them over their length."""
    found, true = (body_mask(values > -500, spacing_mm) for values in (hu, truth))
    inner = eroded(in_view, (0, 2, 2))
    skin = true & ~eroded(true, (0, 1, 1)) & inner
    return ((found ^ true) & inner).sum() / max(skin.sum(), 1) * spacing_mm[1]


def pocket_values(hu, pockets):
    """The mean of each pocket of ten voxels or more."""
    labels = ndimage.label(pockets)[0][pockets]
    sizes, totals = np.bincount(labels), np.bincount(labels, hu[pockets])
    return totals[sizes >= 10] / sizes[sizes >= 10]


def extended(model, arguments):
    """Deformation and gas, without weight loss. Depths are to the field's centre and to 30 mm from it along z."""
    rows = defaultdict(list)
    for site, day in days(arguments, 2, lambda site: [NARROW_FOR_A_NECK_MM if "head" in site else NARROW_MM], 0):
        whole = guided(day.cbct, day.ct, model, extend=True)
        errors = [
            water_equivalent_depths(whole, point) - water_equivalent_depths(day.truth, point)
            for point in ((0, 0, -30), (0, 0, 0), (0, 0, 30))
        ]
        mean_mm = np.nanmean(np.abs(errors))
        rows[site].append({"depth_error_mm": mean_mm, "worst_scan_mm": mean_mm, "measured": np.isfinite(errors).mean()})
    return {site: combined(found) for site, found in rows.items()}


def real_abdomen(model, _):
    """Circular: it is scored against the CT that guided it."""
    cbct, ct = real("abdomen-cbct").image, real("abdomen-ct").image
    displaced = VoxelGrid.of(ct).moved(rigid(shift_mm=np.array([2, -1, 2]) * 5)).image(sitk.GetArrayFromImage(ct))
    return {"guided": scorer()(cbct, guided(cbct, displaced, model), ct)}


def cost(_, arguments):
    """The real abdomen's field on 512x512x93 voxels of 0.5 x 0.5 x 2 mm, with its CT of 512x512x134."""
    cbct, table = real("abdomen-cbct").image, {}
    box = bounding_box(voxels(cbct) > -990)
    centre = VoxelGrid.of(cbct).positions(np.array([(part.start + part.stop - 1) / 2 for part in box]))
    spacing_mm, size = np.array([0.51, 0.51, 2]), np.array([512, 512, 93])
    place = (centre - spacing_mm * (size - 1) / 2).tolist(), spacing_mm.tolist(), np.eye(3).ravel().tolist()
    scan = sitk.Resample(cbct, size.tolist(), sitk.Transform(), sitk.sitkLinear, *place, -1000, sitk.sitkInt16)
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteImage(scan, Path(folder, "scan.nrrd"))
        command = [sys.executable, "-m", "cbct_correction", "correct", f"{folder}/scan.nrrd", f"{folder}/out.nrrd"]
        command += [f"--model={arguments.model}", f"--planning-ct={shared_data('real/abdomen-ct.zip')}"]
        for name, flags in {"guided": [], "extended": ["--extend"]}.items():
            started = time.perf_counter()
            with subprocess.Popen([*command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
                _, status, usage = os.wait4(child.pid, 0)
            assert status == 0
            seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
            table[name] = {"seconds": seconds, "cpu_seconds": cpu_seconds, "gb": usage.ru_maxrss / 1e6}
    return table


def strangers(model, arguments):
    """Each subject's scan with its own CT and with that of every other subject of its site, from either split."""
    everyone, table = {split: subjects(split) for split in ("train", "test")}, {}
    for site, paths in everyone[arguments.split].items():
        rng, scores = np.random.default_rng(3), defaultdict(list)
        for number, path in enumerate(paths):
            day = treatment_day(read_volume(path).image, rng, (NARROW_MM, WIDE_MM)[number % 2])
            for other in everyone["train"][site] + everyone["test"][site]:
                ct = day.ct if other == path else read_volume(other).image
                scores[other == path].append(accepted(day.cbct, ct, model))
        table[site] = {"own": len(scores[True]), "own_accepted": sum(scores[True])}
        table[site] |= {"others": len(scores[False]), "others_accepted": sum(scores[False])}
    return table


def accepted(cbct, ct, model):
    try:
        guided(cbct, ct, model)
    except CBCTError as error:
        print(error, file=sys.stderr)
        return False
    return True


PARTS = {part.__name__: part for part in (cost, changed, extended, real_abdomen, strangers)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all but strangers)")
    parser.add_argument("--model", default="shading")
    parser.add_argument("--split", default="test", choices=("train", "test"))
    parser.add_argument("--scans", type=int, default=2, help="for each site")
    arguments = parser.parse_args()
    model = load_model(arguments.model)
    for name in arguments.parts or list(PARTS)[:-1]:
        rows = rounded(PARTS[name](model, arguments))
        print(name, *(f"  {row}: {json.dumps(figures)}" for row, figures in rows.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
