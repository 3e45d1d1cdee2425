import pytest
import torch

from cbct_correction import CBCTError, load_model
from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.options.training import PretrainOptions
from cbct_correction.training.pretrain import pretrain


def test_it_writes_a_trained_model_that_names_no_patient(cts, tmp_path):
    path = pretrain(cts, tmp_path / "run", PretrainOptions(steps=2, batch_size=2, workers=0))
    model = load_model(path)
    assert model.network.head.weight.any()
    assert model.card.training["subjects"] == {"abdomen": 1}
    assert not any(b"Doe" in file.read_bytes()[:100_000] for file in path.parent.iterdir())


def test_it_goes_on_from_a_model_of_the_same_network_only(cts, tmp_path):
    start, options = load_model("unet"), PretrainOptions(steps=1, batch_size=2, workers=0)
    model = load_model(pretrain(cts, tmp_path / "run", options, start=start))
    assert model.card.training["earlier"] == start.card.training
    torch.testing.assert_close(model.network.head.weight, start.network.head.weight, atol=0.01, rtol=0)
    with pytest.raises(CBCTError, match="Only a shading model"):
        pretrain(cts, tmp_path / "other", PretrainOptions(network="shading"), start=start)
    with pytest.raises(CBCTError, match="architecture"):
        pretrain(cts, tmp_path / "run", PretrainOptions(network="res-cycle-gan"))


def test_a_manifest_as_a_spreadsheet_saves_it_reads_the_same(cts):
    expected = list_subjects(cts, "train")
    (cts / "manifest.csv").write_bytes(
        "File, Site ,Split,Note\r\nDoe_Jane.nrrd ,Abdomen,TRAIN,é\r\n,,,\r\n".encode("utf-8-sig")
    )
    assert list_subjects(cts, "train") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file;split\na;train", "names the columns"),
        ("file,site,split\na,b,test", "no CT"),
        ("file,site,split\na,b,train\nc,d,trian", "Line 3"),
    ],
)
def test_a_wrong_manifest_is_refused_with_the_cause(cts, text, cause):
    (cts / "manifest.csv").write_text(text)
    with pytest.raises(CBCTError, match=cause):
        list_subjects(cts, "train")


def test_the_second_stage_learns_from_the_same_simulator(cts, tmp_path):
    model = load_model(pretrain(cts, tmp_path / "run", PretrainOptions("destreak", steps=1, batch_size=1, workers=0)))
    assert model.card.spacing_mm == (3, 2, 2)
    assert model.network.head.weight.any()
