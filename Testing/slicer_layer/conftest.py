"""Real MRML from the slicer-core wheel, which has no Qt and no application."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import slicer


@pytest.fixture
def application(tmp_path: Path) -> Iterator[Any]:
    """Slicer's application logic, on an empty scene that can be saved and loaded."""
    scene = slicer.vtkMRMLScene()
    cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(tmp_path / "cache"))
    data_io.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(data_io)
    logic = slicer.vtkSlicerApplicationLogic()
    logic.SetMRMLScene(scene)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    colours, markups = slicer.vtkSlicerColorLogic(), slicer.vtkSlicerMarkupsLogic()
    for module in (colours, markups):
        module.SetMRMLScene(scene)
    yield logic
    for module in (colours, markups):
        module.SetMRMLScene(None)
    logic.SetMRMLScene(None)


@pytest.fixture
def scene(application: Any) -> Any:
    return application.GetMRMLScene()


@pytest.fixture
def scan(scene: Any) -> Any:
    """A small volume with unequal spacing, away from the origin."""
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "CBCT")
    slicer.util.updateVolumeFromArray(volume, np.arange(-1000, 920, dtype=np.int16).reshape(8, 12, 20))
    volume.SetSpacing(0.9, 1.1, 2.5)
    volume.SetOrigin(10.1, -20.2, 30.3)
    return volume


@pytest.fixture
def parameters(scene: Any) -> Any:
    return scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode")


@pytest.fixture
def load(scene: Any) -> Any:
    """Loads an image file, or the DICOM series that a file belongs to, as Add Data does."""

    def load(path: Path, name: str = "Loaded") -> Any:
        volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
        storage = scene.AddNewNodeByClass("vtkMRMLVolumeArchetypeStorageNode")
        storage.SetFileName(str(path))
        volume.SetAndObserveStorageNodeID(storage.GetID())
        assert storage.ReadData(volume)
        return volume

    return load


@pytest.fixture
def reload_scene(scene: Any, tmp_path: Path) -> Any:
    """Saves, closes and loads the scene."""

    def reload() -> None:
        bundle = str(tmp_path / "scene.mrb")
        assert scene.WriteToMRB(bundle)
        scene.Clear(True)
        assert scene.ReadFromMRB(bundle)

    return reload
