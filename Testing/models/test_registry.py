import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

import cbct_correction
from cbct_correction import load_model
from cbct_correction.models.card import read_card
from cbct_correction.models.catalog import bundled_models
from cbct_correction.models.registry import network_class
from support.pairs import write_pairs

PAGE = Path(__file__).parents[2] / "docs" / "add-a-network.md"
PROGRAM = """
import contextlib, sys
from cbct_correction.cli.main import main

with contextlib.suppress(SystemExit):
    main(["train", "--help"])
assert "torch" not in sys.modules
for command in (
    "train pairs run --network small-cnn --steps 3 --patch-size 16 --spacing-mm 8 --slice-mm 8",
    "pretrain pairs pretrained --network small-cnn --steps 1 --batch-size 1 --workers 0",
    "correct pairs/Doe_0/cbct.nrrd corrected.nrrd --model run/model.safetensors",
):
    assert main(command.split()) == 0, command
"""


def test_the_one_file_of_the_manual_is_listed_without_torch_and_trains_pretrains_and_corrects(tmp_path):
    package = shutil.copytree(Path(cbct_correction.__file__).parent, tmp_path / "cbct_correction")
    (package / "models/networks/small_cnn.py").write_text(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.S)[1])
    pairs = write_pairs(tmp_path / "pairs", 2)
    (pairs / "manifest.csv").write_text("file,site,split\nDoe_0/ct.nrrd,pelvis,train\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"shading|small-cnn|unet" in done.stdout
    for run in ("run", "pretrained"):
        assert read_card(tmp_path / run / "model.safetensors").architecture == "small-cnn"
    assert sitk.ReadImage(tmp_path / "corrected.nrrd").GetSize() == (32, 32, 6)


@pytest.mark.parametrize("name", bundled_models())
def test_a_bundled_model_has_the_grid_of_its_pretraining_preset(name):
    card, preset = load_model(name).card, network_class(name).pretraining_preset
    assert (card.spacing_mm, card.patch_size) == (preset.spacing_mm, preset.patch_size)
