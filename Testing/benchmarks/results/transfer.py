"""Rossi's transfer experiment through `train`, with a simulated scanner as the clinic and `unet` as Synth."""

from dataclasses import replace
from functools import partial

from benchmarks.cases import corrected
from benchmarks.results.methods import UNCORRECTED, model_method
from benchmarks.results.scans import CLINIC_TRAIN
from benchmarks.results.scoring import Method, key_of
from cbct_correction import TrainOptions, load_model, train

SETTINGS = TrainOptions(steps=600, batch_size=16, patch_size=48, validate_every=60, device="cpu")


def transfer_methods(work):
    synth = load_model("unet")
    slice_mm, spacing_mm, _ = synth.card.spacing_mm
    alike = replace(SETTINGS, network="unet", slice_mm=slice_mm, spacing_mm=spacing_mm, **synth.card.settings)
    start = model_method("Synth", synth)
    tuned = [trained(f"FT{count}", replace(SETTINGS, retrain_blocks=count), start, work) for count in (1, 2, 3)]
    return [UNCORRECTED, trained("noFT", alike, None, work), start, *tuned]


def trained(name, options, start, work):
    key = key_of(options.given(), start and start.key, [scan.digest() for scan in CLINIC_TRAIN.made_in(work)])

    def make():
        run = work / "transfer" / f"{name}-{key}"
        resumes = (run / "settings.toml").exists()  # then it has its own copy of the starting model
        result = train(work / CLINIC_TRAIN.folder, run, options, "unet" if start and not resumes else None, log=print)
        return partial(corrected, model=load_model(result.model))

    return Method(name, key, make)
