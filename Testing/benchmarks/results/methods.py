"""What the results page compares."""

import hashlib
from dataclasses import asdict, replace
from functools import partial

from benchmarks.cases import corrected
from benchmarks.peers import n4
from benchmarks.results.scans import FOREST
from benchmarks.results.scoring import Method, key_of
from cbct_correction import load_model
from cbct_correction.comparison.forest import apply_forest, fit_forest
from cbct_correction.comparison.tissue_shading import correct_shading
from cbct_correction.models.catalog import bundled_models
from cbct_correction.options import NETWORKS

MODELS = [name for name in NETWORKS if name in bundled_models()]
UNCORRECTED = Method("Uncorrected", "uncorrected", lambda: lambda cbct: cbct)
WATER = Method("Water", "water", lambda: lambda cbct: cbct * 0)


def all_methods(work):
    scans = FOREST.made_in(work)

    def forest():
        return partial(apply_forest, fit_forest((scan.read("cbct"), scan.read("ct")) for scan in scans))

    return [
        UNCORRECTED,
        WATER,
        Method("N4", "n4", lambda: n4),
        Method("Tissue shading", "tissue-shading", lambda: correct_shading),
        Method("Random forest", key_of("forest", [scan.digest() for scan in scans]), forest),
        *(model_method(f"`{name}`", load_model(name)) for name in MODELS),
    ]


def model_method(name, model):
    """Keyed by what the model computes, so that new words or figures on its card cost nothing."""
    weights = hashlib.sha256()
    for _, tensor in sorted(model.network.state_dict().items()):
        weights.update(tensor.numpy().tobytes())
    card = asdict(replace(model.card, name="", description="", training={}, results={}))
    return Method(name, key_of(weights.hexdigest(), card), lambda: partial(corrected, model=model))
