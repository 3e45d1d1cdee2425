from collections.abc import Callable
from typing import Any

import pytest

from cbct_correction import CorrectionOptions
from cbct_correction.options import DEFAULT_MODEL
from CBCTCorrectionLib.scene.settings import CorrectionSettings


@pytest.fixture
def settings(scene: Any) -> CorrectionSettings:
    return CorrectionSettings(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode"))


def test_a_new_node_has_the_engines_defaults(settings: CorrectionSettings) -> None:
    assert (settings.inputVolume, settings.model, settings.options) == (None, DEFAULT_MODEL, CorrectionOptions())


def test_settings_survive_saving(
    settings: CorrectionSettings, scan: Any, scene: Any, reload_scene: Callable[[], None]
) -> None:
    options, model = CorrectionOptions(device="cpu", overlap=0.0), '/modèles à moi/<"1"> & 50%.safetensors'
    settings.inputVolume, settings.model, settings.options = scan, model, options
    reload_scene()
    loaded = CorrectionSettings(scene.GetFirstNodeByClass("vtkMRMLScriptedModuleNode"))
    assert loaded.node is not settings.node
    assert (loaded.inputVolume.GetName(), loaded.model, loaded.options) == ("CBCT", model, options)


@pytest.mark.parametrize("stored", ["much", "7", "nan"])
def test_a_value_that_is_not_accepted_falls_back_alone(settings: CorrectionSettings, stored: str) -> None:
    settings.options = CorrectionOptions(device="cpu")
    settings.node.SetParameter("Correct.overlap", stored)
    assert settings.options == CorrectionOptions(device="cpu")


def test_a_file_yet_to_be_chosen_is_not_the_default_model(settings: CorrectionSettings) -> None:
    settings.model = ""
    assert settings.model == ""


def test_a_deleted_input_is_forgotten(settings: CorrectionSettings, scan: Any, scene: Any) -> None:
    settings.inputVolume = scan
    scene.RemoveNode(scan)
    assert settings.inputVolume is None
