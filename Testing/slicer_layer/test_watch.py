from typing import Any

from CBCTCorrectionLib.scene.watch import SceneWatch


def test_only_deleting_a_watched_node_is_reported(scene: Any, scan: Any) -> None:
    reasons: list[str] = []
    SceneWatch(scene, [scan], reasons.append)
    scene.RemoveNode(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"))
    assert reasons == []
    scene.RemoveNode(scan)
    assert reasons == ["Stopped, because 'CBCT' was deleted."]


def test_closing_the_scene_is_reported_once(scene: Any, scan: Any) -> None:
    reasons: list[str] = []
    SceneWatch(scene, [scan], reasons.append)
    scene.Clear()
    assert reasons == ["Stopped, because the scene was closed."]


def test_a_released_watch_is_silent(scene: Any, scan: Any) -> None:
    reasons: list[str] = []
    SceneWatch(scene, [scan], reasons.append).release()
    scene.Clear()
    assert reasons == []
