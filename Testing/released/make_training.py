"""Writes training.zip: tiny models, interrupted runs, and the errors with which release 0.2.0 finished those runs.

Run it with that release's package and this repository's Testing folder on PYTHONPATH.
"""

import json
import shutil
import tempfile
import warnings
from contextlib import chdir, suppress
from pathlib import Path

import SimpleITK as sitk

from cbct_correction import TrainOptions, correct, cross_validate, train
from support.pairs import stop_in, tiny, write_pairs


def write_all():
    write_pairs(Path("pairs"), 3)
    for network in ("shading", "unet", "res-cycle-gan"):
        result = train("pairs", f"../{network}", tiny(network, filters=2, steps=10, learning_rate=5e-3))
        model = shutil.copy(result.model, f"{network}.safetensors")
        sitk.WriteImage(correct(sitk.ReadImage("pairs/Doe_0/cbct.nrrd"), model), f"{network}.nrrd", True)
    with suppress(KeyboardInterrupt):
        options = TrainOptions(steps=6, batch_size=2, learning_rate=5e-3, seed=1)
        train("pairs", "train", options, "shading.safetensors", progress=stop_in("Training"))
    with suppress(KeyboardInterrupt):
        stop = stop_in("Fold 2, shading (trained): Training")
        cross_validate("pairs", "crossval", tiny("shading", filters=2, learning_rate=5e-3), progress=stop)
    for preview in list(Path().rglob("*.png")):
        preview.unlink()
    Path("comparison.json").write_text(json.dumps(train("pairs", shutil.copytree("train", "../train")).comparison))
    shutil.copy(cross_validate("pairs", shutil.copytree("crossval", "../crossval")).report.with_name("scores.csv"), ".")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    archive = Path(__file__).resolve().with_name("training")
    with tempfile.TemporaryDirectory() as folder:
        (stored := Path(folder, "stored")).mkdir()
        with chdir(stored):
            write_all()
        shutil.make_archive(archive, "zip", stored)
