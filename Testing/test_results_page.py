from dataclasses import replace

import torch

from benchmarks.results import findings
from benchmarks.results.methods import model_method
from benchmarks.results.scoring import Method, result_of
from cbct_correction import load_model
from support.scans import small_pair


def transfer(**maes):
    return findings.transfer_findings({name: [{"mae": mae} for mae in scans] for name, scans in maes.items()})


def test_the_sentences_follow_the_figures():
    as_published = transfer(noFT=[60, 64], Synth=[120, 130], FT1=[80, 84], FT2=[50, 66], FT3=[70, 74])
    assert "disagrees" not in as_published
    assert "FT2 leads noFT by 4.0 HU on average, and on 1 of 2 scans" in as_published
    otherwise = transfer(noFT=[40, 40], Synth=[60, 60], FT1=[80, 84], FT2=[50, 66], FT3=[45, 45])
    assert otherwise.count("**disagrees**") == 3
    assert "Synth leads FT1 by 22.0 HU" in otherwise
    assert "FT3 has the lowest MAE" in otherwise


def test_a_models_key_changes_with_its_weights_and_not_with_its_recorded_results():
    model = load_model()
    key = model_method("", model).key
    assert model_method("", replace(model, card=replace(model.card, results={"new": 1}))).key == key
    with torch.no_grad():
        next(model.network.parameters()).add_(0.01)
    assert model_method("", model).key != key


def test_a_result_is_computed_once_for_each_key(tmp_path):
    made = []

    class Scan:
        def digest(self):
            return "scan"

        def read(self, role):
            return small_pair()[0]

        def figures(self, image):
            return {"mae": len(made)}

    def mae(key):
        method = Method("method", key, lambda: made.append(key) or (lambda cbct: cbct))
        return result_of(method, Scan(), tmp_path).figures["mae"]

    assert [mae("old"), mae("new"), mae("old")] == [1, 2, 1]
