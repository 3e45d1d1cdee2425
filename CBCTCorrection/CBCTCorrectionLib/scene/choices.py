"""Preselects the volumes of the panels, and clears the choices that belonged to another patient or a deleted node."""

import slicer

from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.patients import names_a_patient
from CBCTCorrectionLib.scene.dicom import patientIdOf, patientsDiffer
from CBCTCorrectionLib.scene.inputs import kindOf
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.overlays import sourcesOf
from CBCTCorrectionLib.scene.results import inputOf
from CBCTCorrectionLib.scene.settings import CorrectionSettings
from CBCTCorrectionLib.scene.sources import ORIGINAL_ROLE, fileOf

_UNKNOWN = (Kind.UNNAMED, Kind.UNDECIDED)


class CorrectionChoices:
    """Call `update` after any change. A volume is proposed only when it arrives, so what the user chooses stays."""

    def __init__(self, settings: CorrectionSettings) -> None:
        self._scan, self._patient = settings.inputVolume, patientKeyOf(settings.inputVolume)
        self._kinds = _kindsIn(settings.node.GetScene()) if self._scan else {}
        self._guessed: slicer.vtkMRMLScalarVolumeNode | None = None

    def update(self, settings: CorrectionSettings) -> None:
        kinds = _kindsIn(settings.node.GetScene())
        # The DICOM module adds a volume before it says where that came from, so a kind can change.
        arrived = {volume: kind for volume, kind in kinds.items() if self._kinds.get(volume) is not kind}
        self._kinds = kinds
        with slicer.util.NodeModify(settings.node):
            self._proposeScan(settings, arrived)
            scan, changed = settings.inputVolume, settings.inputVolume is not self._scan
            if changed:
                self._forgetLastScan(settings)
            self._scan, self._patient = scan, patientKeyOf(scan)
            isGuide = settings.planningCt and settings.guided
            if scan and not isGuide and (changed or Kind.PLANNING_CT in arrived.values()):
                settings.planningCt, settings.guided = _ownCt(scan, kinds) or settings.planningCt, False
            if settings.planningCt is None:
                settings.extend = settings.samePatient = False

    def _proposeScan(self, settings: CorrectionSettings, arrived: dict[slicer.vtkMRMLScalarVolumeNode, Kind]) -> None:
        """The newest CBCT. A volume of unknown kind is taken only while nothing else could be the CBCT."""
        if cbcts := [volume for volume, kind in arrived.items() if kind is Kind.CBCT]:
            if settings.inputVolume in (self._scan, None):
                settings.inputVolume = cbcts[-1]
        elif settings.inputVolume in (None, self._guessed) and arrived:
            possible = [volume for volume, kind in self._kinds.items() if kind in (*_UNKNOWN, Kind.CBCT)]
            isNew = len(possible) == 1 and possible[0] in (*arrived, settings.inputVolume)
            settings.inputVolume = self._guessed = possible[0] if isNew else None

    def _forgetLastScan(self, settings: CorrectionSettings) -> None:
        scan, ct = settings.inputVolume, settings.planningCt
        if inputOf(settings.resultVolume) is not scan:
            settings.resultVolume = None
        if ct and (ct is scan or scan is None or (self._scan and _isAnotherPatient(scan, self._patient, ct))):
            settings.planningCt = None


class MeasureChoices:
    """Call `update` after any change, and `follow` when the panel is entered."""

    def __init__(self, settings: MeasureSettings, correction: CorrectionSettings) -> None:
        self._scan, self._patient = settings["CBCT"], patientKeyOf(settings["CBCT"])
        self._followed = _volumesOf(correction) if self._scan else ()

    def follow(self, settings: MeasureSettings, correction: CorrectionSettings) -> None:
        """Takes the Correct panel's volumes, if those have changed since they were last taken."""
        scan, corrected, ct = volumes = _volumesOf(correction)
        if volumes != self._followed and scan:
            with slicer.util.NodeModify(settings.node):
                settings["CBCT"] = scan
                self.update(settings)
                settings["Corrected"] = corrected or settings["Corrected"]
                settings["Reference"] = ct or settings["Reference"]
        self._followed = volumes

    def update(self, settings: MeasureSettings) -> None:
        scan, last, patient = settings["CBCT"], self._scan, self._patient
        self._scan, self._patient = scan, patientKeyOf(scan)
        if scan is last or last is None:
            return
        with slicer.util.NodeModify(settings.node):
            if inputOf(settings["Corrected"]) is not scan or scan is None:
                settings["Corrected"] = None
            if scan is None or _isAnotherPatient(scan, patient, settings["Reference"]):
                for node in filter(None, (*settings.roiNodes, settings["DepthPoint"], settings["Line"])):
                    node.SetDisplayVisibility(False)
                settings.roiNodes, settings.contrast = [], ("", "")
                settings["Reference"] = settings["DepthPoint"] = settings["Line"] = None


def patientKeyOf(volume: slicer.vtkMRMLScalarVolumeNode | None) -> str:
    """What one patient's volumes share: their ID, or else their subject in the scene, or else their folder."""
    if volume is None:
        return ""
    if names_a_patient(patientId := patientIdOf(volume)):
        return patientId.casefold()
    hierarchy = volume.GetScene().GetSubjectHierarchyNode()
    if (item := hierarchy.GetItemByDataNode(volume)) and (subject := hierarchy.GetItemAncestorAtLevel(item, "Patient")):
        return f"subject {subject}"
    return str(file.parent) if (file := fileOf(volume)) else ""


def _isAnotherPatient(
    scan: slicer.vtkMRMLScalarVolumeNode, lastPatient: str, ct: slicer.vtkMRMLScalarVolumeNode | None
) -> bool:
    return patientKeyOf(scan) not in (lastPatient, patientKeyOf(ct) if ct else None)


def _ownCt(
    scan: slicer.vtkMRMLScalarVolumeNode, kinds: dict[slicer.vtkMRMLScalarVolumeNode, Kind]
) -> slicer.vtkMRMLScalarVolumeNode | None:
    """The scan's planning CT, if only one can be meant."""
    cts = [ct for ct, kind in kinds.items() if kind is Kind.PLANNING_CT and ct is not scan]
    cts = [ct for ct in cts if not patientsDiffer([scan, ct])]
    if len(kinds) > 2:  # Otherwise the two were loaded to go together, wherever they lay.
        cts = [ct for ct in cts if patientKeyOf(ct) == patientKeyOf(scan)]
    return cts[0] if len(cts) == 1 else None


def _kindsIn(scene: slicer.vtkMRMLScene) -> dict[slicer.vtkMRMLScalarVolumeNode, Kind]:
    """Of the volumes that the user has loaded or corrected."""
    return {
        volume: kindOf(volume)
        for volume in scene.GetNodesByClass("vtkMRMLScalarVolumeNode")
        if volume.GetClassName() == "vtkMRMLScalarVolumeNode"
        and not (volume.GetHideFromEditors() or sourcesOf(volume) or volume.GetNodeReference(ORIGINAL_ROLE))
    }


def _volumesOf(correction: CorrectionSettings) -> tuple[slicer.vtkMRMLScalarVolumeNode | None, ...]:
    return correction.inputVolume, correction.resultVolume, correction.planningCt
