import re
from pathlib import Path

import numpy as np
import pytest

from cbct_correction import CBCTError, TrainOptions
from cbct_correction.models.model import save_model
from cbct_correction.models.networks.unet import UNet
from cbct_correction.options.crossval import CrossvalOptions
from cbct_correction.training.crossval.design import StudyDesign
from cbct_correction.training.crossval.methods import TRAINED, StudyMethod, resolve_methods
from cbct_correction.training.crossval.request import make_request
from cbct_correction.training.data.cohort import CohortPair
from cbct_correction.training.run.plan import make_plan

DOCS = Path(__file__).parents[3] / "docs" / "how-to" / "compare.md"


def deal(pairs, folding, seed):
    return StudyDesign(seed, "exclude", [StudyMethod("a", TRAINED)], []).dealt(pairs, folding).members


def planned(folder, text, **flags):
    (path := folder / "study.toml").write_text(text, "utf-8")
    request = make_request(TrainOptions(**flags), None, path, CrossvalOptions())
    return request, {method.name: method for method in resolve_methods(request.methods)[0]}


def test_the_documented_studies_are_the_papers(tmp_path):
    card = make_plan(TrainOptions(network="unet")).card
    save_model(card, UNet(**card.settings), tmp_path / "synth/model.safetensors")
    texts = re.findall("```toml\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)
    (request, harms), (_, six), (_, transfer) = (planned(tmp_path, text) for text in texts)
    assert request.folding.split == "leave-one-out"
    assert [method.kind for method in harms.values()] == ["tissue-shading", "random-forest", "trained"]
    assert harms["Res-cycle GAN"].settings.items() >= {"steps": 150_000, "spacing_mm": 1, "mismatch": "keep"}.items()
    shapes = [(method.settings["blocks"], method.settings["filters"]) for method in six.values()]
    assert shapes == [(blocks, filters) for blocks in (4, 5) for filters in (16, 32, 64)]
    assert [method.settings.get("retrain_blocks") for method in transfer.values()] == [None, None, 1, 2, 3]
    assert [bool(method.model) for method in transfer.values()] == [False, True, True, True, True]


def test_flags_override_a_method_which_overrides_what_is_shared(tmp_path):
    text = 'from = "shading"\nsteps = 7\nseed = 1\n[methods.a]\nsteps = 8\nseed = 2\n[methods.b]\nnetwork = "unet"'
    a, b = planned(tmp_path, text, seed=3)[1].values()
    assert (a.settings["steps"], a.settings["seed"], b.settings["steps"]) == (8, 3, 7)
    assert a.model and not b.model


def test_by_default_fine_tuned_shading_meets_the_bundled_one():
    request = make_request(TrainOptions(), None, None, CrossvalOptions(), ["shading", "tissue-shading"])
    assert [method.name for method in resolve_methods(request.methods)[0]] == [
        "tissue-shading",
        "shading",
        "shading (fine-tuned)",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[method.a]\nnetwork = "unet"', "did you mean methods"),
        ('[[methods]]\nnetwork = "unet"', "heading with its name"),
        ("[methods]", "names no method"),
        ("[methods.a]\nsteps = 5", "'a': It needs a network"),
        ('[methods.a]\nuse = "shading"\nsteps = 5', "no other setting"),
        ('[methods.a]\nuse = "random_forrest"', "'a'.*random-forest"),
        ('[methods.a]\nnetwork = "unet"\nfolds = 3', "above the first table"),
        ('[methods.a]\nnetwork = "shading"\nblocks = 4', "'a': blocks is only for unet"),
        ('[methods.a]\nfrom = "C:\\new.safetensors"', "single quotes"),
        ('[methods.lr0.1]\nnetwork = "unet"', "in quotes"),
        ('split = "leave-one-out"\nfolds = 3', "only for k-fold"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(CBCTError, match=cause):
        planned(tmp_path, text)


@pytest.mark.parametrize("seed", range(10))
def test_folds_are_of_whole_patients_and_even(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(5, 30))
    members = [CohortPair(patient=patient + 1) for patient in range(count) for _ in range(rng.integers(1, 4))]
    for folding, folds in ((CrossvalOptions(), 5), (CrossvalOptions("leave-one-out"), count)):
        places = {(member.patient, member.fold) for member in deal(members, folding, seed)}
        sizes = np.bincount([fold for _, fold in places])[1:]
        assert (len(places), len(sizes)) == (count, folds) and np.ptp(sizes) <= 1


@pytest.mark.parametrize(("count", "folds", "cause"), [(2, None, "3 patients"), (4, 5, "as many"), (3, 2, "too few")])
def test_too_few_patients_are_refused(count, folds, cause):
    with pytest.raises(CBCTError, match=cause):
        deal([CohortPair(patient=n + 1) for n in range(count)], CrossvalOptions(folds=folds), 0)
