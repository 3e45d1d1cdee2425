"""The Correct panel: scan, model, Apply."""

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CorrectionOptions
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.guide_choices import GuideChoices
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.model_selector import ModelSelector
from CBCTCorrectionLib.panels.notice import Notice, Tone
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.panel import Panel
from CBCTCorrectionLib.panels.result_view import ResultView
from CBCTCorrectionLib.panels.widgets import nodeSelector
from CBCTCorrectionLib.process.commands import CorrectionJob, Guidance, Sample, SampleJob
from CBCTCorrectionLib.scene.results import CorrectionRecord
from CBCTCorrectionLib.scene.settings import CorrectionSettings


class CorrectPanel(Panel):
    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        super().__init__(logic)
        self._createWidgets()
        self._layOut()
        # The selector starts at the first volume. The one on show is the better guess.
        if shownId := slicer.app.applicationLogic().GetSelectionNode().GetActiveVolumeID():
            self.inputSelector.setCurrentNodeID(shownId)
        self._followScene()
        self.inputSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._onInputChosen)
        self.guide.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._onCtChosen)

    @property
    def settings(self) -> CorrectionSettings:
        return self._logic.correctionSettings()

    def cleanup(self) -> None:
        self.jobView.cleanup()
        self.resultView.cleanup()
        self.removeObservers()
        self.inputSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._onInputChosen)
        self.guide.selector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._onCtChosen)

    def _createWidgets(self) -> None:
        self.inputSelector = nodeSelector(
            ["vtkMRMLScalarVolumeNode"], _("The cone-beam CT to correct. It is never changed.")
        )
        self.guide = GuideChoices(self._logic.correctionSettings)
        self.modelSelector = ModelSelector(self._onModelChosen)
        self.optionsForm = OptionsForm(CorrectionOptions(), self._onOptionsEdited)
        self.hint = Notice()
        self.applyButton = qt.QPushButton(_("Apply"))
        self.applyButton.setToolTip(_("Correct the scan into a new volume."))
        self.applyButton.setMinimumHeight(2 * self.applyButton.fontMetrics().height() + 4)
        self.applyButton.connect("clicked()", self._apply)
        self.sampleButton = qt.QPushButton(_("Load sample"))
        self.sampleButton.setToolTip(_("Generate a phantom's CBCT and planning CT to try. No scan is downloaded."))
        self.sampleButton.connect("clicked()", self._loadSample)
        self.jobView = JobView(self._refresh)
        self.resultView = ResultView()

    def _layOut(self) -> None:
        inputRow = qt.QHBoxLayout()
        inputRow.addWidget(self.inputSelector, 1)
        inputRow.addWidget(self.sampleButton)
        self._choices = qt.QWidget()
        form = qt.QFormLayout(self._choices)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(_("CBCT:"), inputRow)
        self.guide.addTo(form)
        form.addRow(_("Model:"), self.modelSelector.widget)

        self.advanced = ctk.ctkCollapsibleButton()
        self.advanced.text = _("Advanced")
        qt.QVBoxLayout(self.advanced).addWidget(self.optionsForm.widget)
        self.advanced.collapsed = True

        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        for part in (self._choices, self.hint.widget, self.applyButton, self.jobView.widget, self.resultView.widget):
            layout.addWidget(part)
        layout.addWidget(self.advanced)
        layout.addStretch()
        layout.addWidget(qt.QLabel(_("For research only. Not a medical device.")))

    def _onSceneClosing(self, *event: object) -> None:
        self.jobView.clear()  # The last message may name the last patient's scan.

    def _refresh(self, *event: object) -> None:
        if self._inBatch:
            return
        settings, busy = self.settings, self.jobView.busy
        if settings.inputVolume is None:
            settings.inputVolume = self.inputSelector.currentNode()
        self.inputSelector.setCurrentNode(settings.inputVolume)
        self.guide.show(settings)
        self.modelSelector.show(settings.model)
        self.optionsForm.show(settings.options)
        self.resultView.show(None if busy else settings.resultVolume)
        self._choices.setEnabled(not busy)
        self.optionsForm.widget.setEnabled(not busy)
        self.applyButton.setEnabled(not busy and settings.inputVolume is not None and bool(settings.model))
        self._showHint(settings)

    def _showHint(self, settings: CorrectionSettings) -> None:
        if self.jobView.busy:
            self.hint.clear()
        elif settings.inputVolume is None:
            self.hint.show(_("Load a cone-beam CT with File > Add DICOM Data, or click Load sample to try one."))
        elif not settings.model:
            self.hint.show(_("Choose the model's file."))
        elif CorrectionRecord.of(settings.inputVolume):
            self.hint.show(_("This volume has already been corrected. Choose the original scan."), Tone.WARNING)
        else:
            self.hint.clear()

    def _onInputChosen(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        # As a scene finishes loading, the selector jumps to the first volume, which must not replace the saved
        # choice. The scene's own IsBatchProcessing() is already false by then.
        if not self._inBatch:
            self.settings.inputVolume = volume

    def _onCtChosen(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        if not self._inBatch:
            self.settings.planningCt = volume

    def _onModelChosen(self, model: str) -> None:
        self.settings.model = model

    def _onOptionsEdited(self, options: CorrectionOptions) -> None:
        self.settings.options = options

    def _apply(self) -> None:
        settings = self.settings
        settings.resultVolume = None  # An earlier result must not pass for this one if it fails.
        guidance = Guidance(settings.planningCt, settings.extend, settings.samePatient) if settings.planningCt else None
        job = CorrectionJob(settings.inputVolume, settings.model, settings.options, guidance)
        self.jobView.start(job, self._onCorrected)
        if job.running:
            qt.QTimer.singleShot(30, self.resultView.prepareViews)

    def _onCorrected(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.settings.resultVolume = corrected
        self.resultView.show(corrected)
        self.resultView.compare()

    def _loadSample(self) -> None:
        self.jobView.start(SampleJob(), self._onSampleLoaded)

    def _onSampleLoaded(self, sample: Sample) -> None:
        self.settings.inputVolume = sample.cbct
        self.settings.resultVolume = None
        if slicer.app.layoutManager():
            slicer.util.setSliceViewerLayers(background=sample.cbct, foreground=None, fit=True)
