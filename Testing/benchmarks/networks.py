"""Times the published networks beside MONAI and a plain training loop: part of `make benchmark`."""

import argparse
import copy
import time
from dataclasses import replace

import numpy as np
import torch
from monai.inferers import sliding_window_inference
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cases import scan, truth
from benchmarks.timing import timed
from cbct_correction import CorrectionOptions, TrainOptions, load_model
from cbct_correction.correction import pipeline
from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.models.inference.full_resolution import shrink
from cbct_correction.models.inference.tiler import predict_tiled
from cbct_correction.models.recipes.compound_loss import Images, discriminator_loss, generator_losses
from cbct_correction.training.run.plan import make_plan
from support.scans import voxels

SIZE = (512, 93)
GRIDS_MM = {"bundled": None, "2 mm": (2.0, 2.0, 2.0)}
"""The second is that of a network trained from scratch. Its times are right, and its values mean nothing."""


def plain_copy(network):
    return copy.deepcopy(network).to(memory_format=torch.contiguous_format)


def beside_monai(name, image, spacing_mm, limit):
    model = load_model(name)
    hu, network = torch.from_numpy(voxels(image)), model.network
    grid = CoarseGrid(hu.shape, image.GetSpacing()[::-1], spacing_mm or model.card.spacing_mm, network.multiple)
    volume = shrink(hu, grid, model.card.window_hu)[:32]
    patch = (5, 96, 96) if spacing_mm and name != "unet" else model.card.patch_in(volume.shape)

    @torch.no_grad()
    def monai(predictor):
        return sliding_window_inference(volume[None, None], patch, 4, predictor, network.overlap)[0]

    @torch.inference_mode()
    def ours():
        return predict_tiled(network, volume, patch, network.overlap, "uniform")

    (own, result), (usual, expected) = timed(ours), timed(monai, plain_copy(network))
    tuned, _ = timed(monai, network)
    patches = []
    predict_tiled(lambda batch: patches.extend(batch) or batch, volume, patch, network.overlap, "uniform")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        plain_copy(network)(torch.stack(patches[:2]))
    rate = counter.get_total_flops() / 2 * len(patches) / own / 1e9
    difference_hu = 1000 * (result - expected)[0][volume > 0.5].abs().max()
    return (
        f"ours {own:.2f} s, MONAI {usual:.2f} s ({usual / own:.1f}x), "
        f"channels last {tuned:.2f} s ({tuned / own:.1f}x), "
        f"apart by {difference_hu:.3f} HU, {rate:.0f} GFLOP/s ({rate / limit:.0%} of a matrix product)"
    )


def beside_harms(image, reference, spacing_mm):
    """Only the network's share of `correct` is timed."""
    model, body, marks, results = load_model("res-cycle-gan"), reference > -500, [], []
    if spacing_mm:
        model = replace(model, card=replace(model.card, spacing_mm=spacing_mm))
        image, reference, body = image[:, :, 40:51], reference[40:51], body[40:51]

    def progress(fraction, step):
        marks.append(time.perf_counter())

    for tiling in ("standard", "harms"):
        marks.clear()
        result = pipeline.run_correction(image, model, CorrectionOptions(device="cpu", tiling=tiling), progress)
        results.append((marks[-1] - marks[0], np.abs(voxels(result.image) - reference)[body].mean()))
    (own, own_hu), (harms, harms_hu) = results
    errors = "" if spacing_mm else f", MAE {own_hu:.1f} and {harms_hu:.1f} HU"
    return f"ours {own:.2f} s, Harms's {harms:.2f} s ({harms / own:.1f}x){errors}"


def descend(loss, optimizer):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()  # waits for a GPU


def plain_unet_step(recipe):
    network = plain_copy(recipe.network).train()
    optimizer = torch.optim.Adam(network.parameters())

    def step(batch):
        descend(torch.nn.functional.l1_loss(network.draw(batch["scan"]), batch["target"]), optimizer)

    return step


def plain_gan_step(recipe):
    generators, judges = plain_copy(recipe.network).values()
    optimizers = [torch.optim.Adam(part.parameters()) for part in (generators, judges)]

    def step(batch):
        cbct, ct = batch["scan"], batch["target"]
        as_ct, cycled_ct, as_cbct, cycled_cbct = generators(cbct, ct)
        images = Images(ct, as_ct, cycled_ct), Images(cbct, as_cbct, cycled_cbct)
        descend(sum(generator_losses(*images, judges(as_ct, as_cbct), batch["mask"]).values()), optimizers[0])
        descend(discriminator_loss(judges(ct, cbct), judges(as_ct.detach(), as_cbct.detach())), optimizers[1])

    return step


PLAIN_STEPS = {"unet": plain_unet_step, "res-cycle-gan": plain_gan_step}


def beside_a_plain_loop(name, device="cpu", **settings):
    plan = make_plan(TrainOptions(network=name, **settings))
    _, recipe = plan.make_recipe(device)
    cbct, ct = torch.rand(2, plan.batch_size, 1, *plan.patch, device=device) + 0.5
    batch = {"scan": cbct, "target": ct, "mask": torch.ones_like(ct)}
    plain, own = timed(PLAIN_STEPS[name](recipe), batch)[0], timed(recipe.step, batch, 0.5)[0]
    return f"ours {own:.3f} s, plain {plain:.3f} s ({plain / own:.1f}x), batch of {plan.batch_size}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of monai, harms, step (default: all)")
    parts = parser.parse_args().parts or ("monai", "harms", "step")
    image, matrix = scan(*SIZE), torch.rand(2048, 2048)
    limit = 2 * len(matrix) ** 3 / timed(torch.mm, matrix, matrix)[0] / 1e9
    print(f"{torch.get_num_threads()} threads, matrix product {limit:.0f} GFLOP/s")
    for grid, spacing_mm in GRIDS_MM.items():
        for name in ("unet", "res-cycle-gan") if "monai" in parts else ():
            print(f"{name}, {grid} grid: {beside_monai(name, image, spacing_mm, limit)}", flush=True)
        if "harms" in parts:
            print(f"tiling, {grid} grid: {beside_harms(image, voxels(truth(*SIZE)), spacing_mm)}", flush=True)
    for name in PLAIN_STEPS if "step" in parts else ():
        print(f"{name} step: {beside_a_plain_loop(name)}", flush=True)


if __name__ == "__main__":
    main()
