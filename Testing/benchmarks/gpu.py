"""Checks a GPU against the CPU, and times it beside MONAI and a plain loop, on generated scans: `make benchmark-gpu`.

It exits with 1 if a model's result differs from the CPU's by more than 2 HU on average.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from monai.inferers import sliding_window_inference

from benchmarks.cases import scan, truth
from benchmarks.networks import PLAIN_STEPS, beside_a_plain_loop, plain_copy
from benchmarks.timing import timed
from cbct_correction import CBCTError, CorrectionOptions, TrainOptions, load_model, train
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.models.catalog import bundled_models
from cbct_correction.models.inference.full_resolution import shrink
from cbct_correction.models.inference.prediction import predict_fields
from cbct_correction.options import DEFAULT_MODEL, NETWORKS
from cbct_correction.progress import silent
from cbct_correction.training.device import device_name, training_device
from support.scans import voxels

TOLERANCE_HU = 2.0
TINY = {"filters": 2, "batch_size": 1, "spacing_mm": 12, "slice_mm": 20}


def difference_hu(image, name, device, destreak):
    """The mean absolute difference from the CPU's result, in the body."""
    model = load_model(name)
    own, cpu = (run_correction(image, model, CorrectionOptions(device=at, destreak=destreak)) for at in (device, "cpu"))
    if own.record.device != device:
        raise SystemExit(f"{name} did not run on {device}: {' '.join(own.record.notes)}")
    expected = voxels(cpu.image)
    return np.abs(voxels(own.image) - expected)[expected > -500].mean()


def beside_monai(image, name, device):
    """Both start and end in the CPU's memory. MONAI has the same patches and overlap, in float32."""
    model, hu = load_model(name), torch.from_numpy(voxels(image))
    grid = CoarseGrid(hu.shape, image.GetSpacing()[::-1], model.card.spacing_mm, model.network.multiple)
    volume, plain = shrink(hu, grid, model.card.window_hu), plain_copy(model.network).to(device)
    patch, options = model.card.patch_in(volume.shape), CorrectionOptions(device=device)

    def monai():
        return sliding_window_inference(volume[None, None].to(device), patch, 4, plain, model.network.overlap).cpu()

    with torch.inference_mode():
        own, usual = timed(predict_fields, volume, model.network, patch, options, silent)[0], timed(monai)[0]
    return f"ours {own:.3f} s, MONAI {usual:.3f} s ({usual / own:.1f}x)"


def train_briefly(cbct, ct, device, steps, settings):
    """Two cases of one phantom, whose CTs differ in a voxel so that they count as two patients."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(2):
            (case := Path(folder, "pairs", str(number))).mkdir(parents=True)
            ct[0, 0, 0] = number - 999
            sitk.WriteImage(cbct, case / "cbct.nrrd")
            sitk.WriteImage(ct, case / "ct.nrrd")
        for name in NETWORKS:
            options = TrainOptions(network=name, steps=steps, validate_every=steps, device=device, **settings[name])
            found = train(case.parent, Path(folder, name), options, warn=print).comparison
            before, after = (found[key]["mae_hu"] for key in ("uncorrected", "trained"))
            print(f"{name}, {steps} steps from scratch: MAE {before:.1f} HU to {after:.1f} HU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu tries the code, at tiny sizes")
    device = parser.parse_args().device
    try:
        print(f"torch {torch.__version__} on {device_name(training_device(device))}")
    except CBCTError as error:
        raise SystemExit(error) from error
    size, steps = ((512, 93), 100) if device == "cuda" else ((48, 8), 2)
    settings = {
        name: {} if device == "cuda" else TINY | {"patch_size": 16} if name in PLAIN_STEPS else TINY
        for name in NETWORKS
    }
    cbct, differences = scan(*size), []
    for name, destreak in [*((name, False) for name in bundled_models()), (DEFAULT_MODEL, True)]:
        differences.append(difference_hu(cbct, name, device, destreak))
        print(f"{name}{' with destreak' * destreak}: {differences[-1]:.2f} HU from the CPU's result", flush=True)
    for name in bundled_models():
        print(f"{name} prediction: {beside_monai(cbct, name, device)}", flush=True)
    for name in PLAIN_STEPS:
        print(f"{name} step: {beside_a_plain_loop(name, device, **settings[name])}", flush=True)
    train_briefly(cbct, truth(*size), device, steps, settings)
    if not max(differences) <= TOLERANCE_HU:
        raise SystemExit(f"A model differs from the CPU by more than {TOLERANCE_HU} HU.")


if __name__ == "__main__":
    main()
