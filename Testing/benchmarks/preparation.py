"""Measures how well and how fast `prepare` registers: `make benchmark-prepare`."""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from cbct_correction import read_volume
from cbct_correction.datasets.cases import Case
from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.datasets.prepare.checks import turn_degrees
from cbct_correction.datasets.prepare.preparing import prepare
from cbct_correction.image.grid import VoxelGrid, transformed
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import to_density
from cbct_correction.registration.rigid import register_rigid
from cbct_correction.simulation.fast.whole_scan import as_image, simulate_scan
from cbct_correction.simulation.physics.grid import Grid
from cbct_correction.training.data.pair import read_pair
from support.bodies import rigid
from support.shared_data import shared_data

SHIFT_MM, TURN_DEGREES = 30, 10
GRID = Grid.centred(56, 2.5, 256, 2.0)


def middle(scan):
    return scan.grid.positions(4 * np.array(ndimage.center_of_mass(scan.hu[::4, ::4, ::4] > -500)))


def random_motion(rng, centre):
    turn, shift = (way / np.linalg.norm(way) for way in rng.normal(size=(2, 3)))
    return rigid(TURN_DEGREES * turn, centre + SHIFT_MM * shift) @ rigid(shift_mm=-centre)


def displaced(ct, motion):
    """Onto its own voxels, so that no header gives the motion away."""
    return Scan(np.nan_to_num(ct.moved(motion).on(ct.grid), nan=-1000), ct.grid)


def error(left, centre):
    return np.linalg.norm(transformed(left, centre) - centre), turn_degrees(left)


def prepared(cbct, ct):
    """The matrix that the whole command finds, once training has accepted the pair."""
    with tempfile.TemporaryDirectory() as folder:
        (studies := Path(folder, "studies")).mkdir()
        for name, scan in (("cbct", cbct), ("ct", ct)):
            sitk.WriteImage(scan.grid.image(scan.hu.round().astype(np.int16)), studies / f"{name}.nrrd")
        done = prepare(studies, Path(folder, "pairs"))
        if done.failed:
            print(*done.failed)
            return None
        read_pair(Case(done.made[0]), keep_mismatch=False)
        return np.array(json.loads((done.made[0] / "preparation.json").read_text())["ct_to_cbct"])


def simulated(scans):
    rng, errors = np.random.default_rng(0), defaultdict(list)
    grid = VoxelGrid.of(as_image(torch.zeros(GRID.shape), GRID))
    for subject in list_subjects(shared_data("ct"), "test"):
        ct = Scan.of(read_volume(subject.path).image)
        ct = ct.moved(rigid(shift_mm=-middle(ct)))
        for number in range(scans):
            motion = random_motion(rng, np.zeros(3))
            density = torch.from_numpy(to_density(np.nan_to_num(ct.moved(motion).on(grid), nan=-1000)).clip(min=0))
            scan = simulate_scan(density, GRID, (208, 260)[number % 2], int(rng.integers(2**31)), noise_hu=30)
            found = prepared(Scan.of(as_image(scan, GRID)), ct)
            errors[subject.site].append(
                (np.inf,) * 2 if found is None else error(found @ np.linalg.inv(motion), np.zeros(3))
            )
    for site, found in errors.items():
        print("{}, {} simulated scans: at worst {:.2f} mm, {:.2f} degrees".format(site, len(found), *np.max(found, 0)))


def simpleitk(cbct, ct):
    """Mutual information at three resolutions, on a sample of the CBCT's body, from the stored position."""
    fixed = cbct.grid.image(cbct.hu)
    method, motion = sitk.ImageRegistrationMethod(), sitk.Euler3DTransform(middle(cbct).tolist())
    method.SetMetricAsMattesMutualInformation(50)
    method.SetMetricFixedMask(fixed > -700)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.05, 1)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 200)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([8, 4, 2])
    method.SetSmoothingSigmasPerLevel([4, 2, 1])
    method.SetInitialTransform(motion)
    method.Execute(fixed, ct.grid.image(ct.hu))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(motion.GetMatrix(), (3, 3)), motion.TransformPoint((0, 0, 0))
    return np.linalg.inv(matrix)


def timed(name, work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    print(f"{name}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")
    return result


def real(scans, peer):
    archives = [shared_data(f"real/abdomen-{kind}.zip") for kind in ("cbct", "ct")]
    with tempfile.TemporaryDirectory() as folder:
        (studies := Path(folder, "studies")).mkdir()
        for archive in archives:
            (studies / archive.name).symlink_to(archive)
        (_,) = timed("prepare, real abdomen from zipped DICOM", prepare, studies, Path(folder, "pairs")).made
    cbct, ct = (Scan.cleaned(read_volume(archive).image) for archive in archives)
    rng, centre = np.random.default_rng(0), middle(cbct)
    best = timed("its registration alone", register_rigid, cbct, ct)
    print("  from the delivered alignment: {:.1f} mm, {:.1f} degrees".format(*error(best, centre)))
    if peer:
        other = timed("SimpleITK's registration", simpleitk, cbct, ct)
        print("  from ours: {:.1f} mm, {:.1f} degrees".format(*error(other @ np.linalg.inv(best), centre)))
    errors = []
    for _ in range(scans):
        motion = random_motion(rng, centre)
        found = prepared(cbct, displaced(ct, motion))
        errors.append((np.inf,) * 2 if found is None else error(found @ motion @ np.linalg.inv(best), centre))
    if errors:
        print("real abdomen, {} displacements: at worst {:.2f} mm, {:.2f} degrees".format(scans, *np.max(errors, 0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=4, help="for each subject; 0 only times the real abdomen")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    real(arguments.scans, not arguments.no_peer)
    simulated(arguments.scans)
