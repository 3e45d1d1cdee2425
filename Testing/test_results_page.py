from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.results.methods import model_method
from benchmarks.results.scoring import Method, result_of
from benchmarks.results.tables import simulated_table, with_table
from cbct_correction import load_model
from support.scans import small_pair


def test_a_table_replaces_only_its_own_forerunner_on_the_page():
    page = (Path(__file__).parents[1] / "docs" / "method" / "results.md").read_text("utf-8")
    scans = [{"mae": mae, "me": 0, "psnr": 30, "ssim": 0.9} for mae in (10, 20)]
    new = with_table(page, simulated_table("Simulated", {"Mine": scans}, ["a", "b"]))
    assert "\n| Mine | 15 | 0 | 30.0 | 0.900 | 10 | 20 |\n\n" in new
    assert new.partition("## The real")[2] == page.partition("## The real")[2] != ""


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
