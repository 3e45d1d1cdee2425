import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cbct_correction.cli.main import main
from cbct_correction.datasets.cases import find_cases
from cbct_correction.models.networks.shading import ShadingNet
from cbct_correction.models.networks.unet import UNet
from cbct_correction.models.recipes.recipe import RecipeSettings
from cbct_correction.training.data.cohort import CohortPair, validation_patients
from cbct_correction.training.data.pair import read_pair
from support.pairs import X, Y, image, pair, tiny, write_pairs


def test_a_synthrad_folder_is_read_as_it_is(tmp_path):
    write_pairs(tmp_path / "Task2/brain", 1, ".nii.gz")
    write_pairs(tmp_path / "Task2/AB", 1, ".mha")
    (tmp_path / "Task2/brain/overview").mkdir()
    whole, half = find_cases(tmp_path)
    for case, name, mask in ((whole, "mask.mha", X > -999), (half, "mask.nii.gz", X > 0)):
        sitk.WriteImage(image(mask * 1.0), case.folder / name)
    counts = [read_pair(case, keep_mismatch=False).scored.sum() for case in (whole, half)]
    assert counts[1] == pytest.approx(counts[0] / 2, rel=0.1)


def test_synthrads_offset_defaced_and_masked_scans_train_as_they_are(tmp_path):
    face, field = Y < -85, np.hypot(X, Y) < 105
    releases = {
        "Task2/brain/2BA001/{}.nii.gz": lambda scan, ct: [(scan + 1000).clip(min=0) * ~face, np.where(face, -1000, ct)],
        "Task2/pelvis/2PA001/{}.nii.gz": lambda scan, ct: [(scan + 1000).clip(min=0), ct],
        "Task2/AB/2ABA002/{}.mha": lambda scan, ct: np.where(field, [scan, np.where(ct < -999, -1024, ct)], -1000),
    }
    for seed, (name, released) in enumerate(releases.items()):
        (folder := (tmp_path / "pairs" / name).parent).mkdir(parents=True)
        (folder.parent / ("overviews" if name.endswith(".mha") else "overview")).mkdir()
        for role, values in zip(("cbct", "ct", "mask"), [*released(*pair(seed)), 1 * (field & ~face)], strict=True):
            sitk.WriteImage(image(values), tmp_path / "pairs" / name.format(role), useCompression=True)
    for case in find_cases(tmp_path / "pairs"):
        read = read_pair(case, keep_mismatch=False)
        assert -330 < np.median(read.cbct[read.scored]) < -200
    assert main(["train", str(tmp_path / "pairs"), str(tmp_path / "run"), *tiny("unet", steps=1).as_arguments()]) == 0


def test_a_patients_key_reads_the_same_however_it_was_saved(tmp_path):
    cases = find_cases(write_pairs(tmp_path, 4))
    (cases[0].folder / "patient.txt").write_text("p1")
    (cases[1].folder / "Patient.txt").write_bytes(" P1\r\n".encode("utf-8-sig"))
    assert cases[0].patient() == cases[1].patient()
    assert len({case.patient() for case in cases}) == 3


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.integers(1, 7)).filter(lambda keys: len(set(keys)) > 1), st.floats(0.01, 0.9), st.integers())
def test_both_sides_of_a_split_have_patients(patients, share, seed):
    assert set() < validation_patients([CohortPair(patient=n) for n in patients], share, seed) < set(patients)


def test_a_ct_on_another_grid_is_resampled_alike_in_every_slab(tmp_path):
    (case,), body = find_cases(write_pairs(tmp_path, 1)), pair(0)[1][0]
    hu = np.where(body > -500, body + 8 * np.arange(24)[:, None, None], -1000)
    (cbct := image(hu[1:21])).SetOrigin((0, 0, 12))
    sitk.WriteImage(cbct, case.folder / "cbct.nrrd")
    sitk.WriteImage(image(hu), case.folder / "ct.nrrd")
    read = read_pair(case, keep_mismatch=False, check=False)
    assert read.scored.any((1, 2)).all() and ((read.ct - read.cbct)[read.scored] == 4).all()


def test_gas_and_outline_that_only_one_scan_has_are_left_out(tmp_path):
    (case,) = find_cases(write_pairs(tmp_path, 1, gas=True))
    sitk.WriteImage(image(np.where(X > 90, -1000, pair(0)[1])), case.folder / "ct.nrrd")
    read = read_pair(case, keep_mismatch=False, check=False)
    gas, flank = (read.cbct < -900) & (read.ct > -500), (read.cbct > -500) & (read.ct < -900)
    assert gas.any() and flank.any() and read.left_out[gas | flank].all()
    assert read.scored.sum() > 0.7 * (read.ct > -500).sum()
    assert not read_pair(case, keep_mismatch=True, check=False).left_out.any()


@pytest.mark.parametrize("make", [lambda: UNet(2), lambda: ShadingNet((4, 4))])
def test_what_is_left_out_does_not_reach_the_weights(make):
    def trained(hidden):
        torch.manual_seed(0)
        recipe, scan, mask = (
            make().training_recipe(RecipeSettings("cpu", 1e-3)),
            torch.rand(2, 1, 3, 16, 16),
            (torch.rand(2, 1, 3, 16, 16) > 0.3).float(),
        )
        target = torch.where(mask > 0, 1.2 * scan, hidden)
        recipe.step({"scan": scan, "target": target, "mask": mask, "seed": torch.tensor(0)}, 0.5)
        return recipe.network.state_dict()

    torch.testing.assert_close(trained(0.0), trained(2.0), rtol=0, atol=0)
