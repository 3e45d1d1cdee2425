"""The Correct panel: scan, model, Apply."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError, CorrectionOptions
from cbct_correction.datasets.kinds import Kind
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.model_selector import ModelSelector
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.panel import Panel
from CBCTCorrectionLib.panels.registration_menu import RegistrationMenu
from CBCTCorrectionLib.panels.view_bar import ViewBar, prepareSecondRow
from CBCTCorrectionLib.panels.widgets import (
    button,
    checkBox,
    column,
    folded,
    form,
    mainButton,
    page,
    reveal,
    row,
    volumeSelector,
)
from CBCTCorrectionLib.process import standby
from CBCTCorrectionLib.process.correct import CorrectionJob, Guidance
from CBCTCorrectionLib.process.sample import Sample, SampleJob
from CBCTCorrectionLib.scene.alignment import guideOf
from CBCTCorrectionLib.scene.choices import CorrectionChoices
from CBCTCorrectionLib.scene.dicom import patientsDiffer
from CBCTCorrectionLib.scene.inputs import ALREADY_CORRECTED, kindOf
from CBCTCorrectionLib.scene.results import inputOf, recordOf
from CBCTCorrectionLib.scene.review import Review, View
from CBCTCorrectionLib.scene.settings import CorrectionSettings
from CBCTCorrectionLib.wording import Tone, describeResult

_REWARM_MS = 500
"""The next process waits this long, so that it does not slow the drawing of a result."""


class CorrectPanel(Panel):
    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        super().__init__(logic)
        self._createWidgets()
        self._layOut()
        self._warmTimer = qt.QTimer()
        self._warmTimer.setSingleShot(True)
        self._warmTimer.connect("timeout()", self._warmUp)
        self._followScene()
        self._followSelector(self.inputSelector, partial(self._set, "inputVolume"))
        self._followSelector(self.ctSelector, partial(self._set, "planningCt"))

    @property
    def settings(self) -> CorrectionSettings:
        return self._logic.correctionSettings()

    def enter(self) -> None:
        super().enter()
        self._warmUp()

    def cleanup(self) -> None:
        super().cleanup()
        self.jobView.cleanup()
        self._warmTimer.stop()
        standby.dismiss()

    def _createWidgets(self) -> None:
        self.jobView = JobView(self._onBusyChanged)
        self.inputSelector = volumeSelector(
            _("The cone-beam CT to correct. It is never changed."), _("Choose the scan")
        )
        self.ctSelector = volumeSelector(_("This patient's planning CT, to compare with or to guide by."), _("None"))
        self.registrationMenu = RegistrationMenu(self._onCtMoved, self.jobView.showFailure)
        self.switches = {
            name: checkBox(text, toolTip, partial(self._set, name))
            for name, text, toolTip in (
                ("guided", _("Guide by it"), _("Register the CT, and take the calibration and the shading from it.")),
                ("extend", _("Extend from it"), _("Fill in the body that the scan lacks. A segment shows that part.")),
                ("samePatient", _("Same patient, although the IDs differ"), ""),
                ("uncertainty", _("Estimate uncertainty"), _("Also map the error to expect at each voxel.")),
            )
        }
        self.destreak = checkBox(
            _("Remove streaks"),
            _("Also remove streaks and noise. This redraws the image, so check the anatomy afterwards."),
            lambda isOn: self._set("options", replace(self.settings.options, destreak=isOn)),
        )
        self.modelSelector = ModelSelector(partial(self._set, "model"))
        self.optionsForm = OptionsForm(CorrectionOptions(), partial(self._set, "options"), hidden=("destreak",))
        self.applyButton = mainButton(_("Apply"), _("Correct the scan into a new volume."), self._apply)
        self.sampleButton = button(
            _("Load sample"),
            _("Generate a phantom's CBCT and planning CT to try. No scan is downloaded."),
            lambda: self.jobView.start(SampleJob(), self._onSampleLoaded),
        )
        self.sampleButton.setSizePolicy(qt.QSizePolicy.Fixed, qt.QSizePolicy.Fixed)
        self.hint, self.summary, self.warnings = Notice(), Notice(), Notice()
        self.viewBar = ViewBar(self.jobView.showFailure)

    def _layOut(self) -> None:
        switches = self.switches
        self._controls = form(
            (_("CBCT:"), row(self.inputSelector, self.sampleButton)),
            (_("Planning CT:"), column(self.ctSelector, row(switches["guided"], switches["extend"]))),
            ("", switches["samePatient"]),
            (_("Registration:"), self.registrationMenu.widget),
            (_("Model:"), column(self.modelSelector.widget, row(self.destreak, switches["uncertainty"]))),
        )
        self._result = column(self.summary.widget, self.warnings.widget, self.viewBar.widget)
        self.advanced = folded(_("Advanced"), self.optionsForm.widget)
        self.widget = page(
            self._controls, self.hint.widget, self.applyButton, self.jobView.widget, self._result, self.advanced
        )
        self.widget.layout().addWidget(qt.QLabel(_("For research only. Not a medical device.")))

    def _set(self, name: str, value: object) -> None:
        setattr(self.settings, name, value)

    def _onSceneReplaced(self) -> None:
        self._choices = CorrectionChoices(self.settings)
        self.jobView.clear()  # The last message may name the last patient's scan.

    def _update(self) -> None:
        settings, busy = self.settings, self.jobView.busy
        if not busy:
            self._choices.update(settings)
        scan, ct = settings.inputVolume, settings.planningCt
        self.inputSelector.setCurrentNode(scan)
        self.ctSelector.setCurrentNode(ct)
        self.registrationMenu.show(scan, ct)
        usable = {"guided": ct is not None, "extend": ct is not None and settings.guided}
        for name, box in self.switches.items():
            box.setEnabled(usable.get(name, True))
            box.setChecked(usable.get(name, True) and getattr(settings, name))
        self.switches["samePatient"].setVisible(bool(scan and ct) and patientsDiffer([scan, ct]))
        self.destreak.setChecked(settings.options.destreak)
        self.modelSelector.show(settings.model)
        self.optionsForm.show(settings.options)
        self._controls.setEnabled(not busy)
        self.optionsForm.widget.setEnabled(not busy)
        self.applyButton.setEnabled(not busy and scan is not None and bool(settings.model))
        self.hint.show(*(("", Tone.INFO) if busy else self._hintFor(settings)))
        self._showResult(settings.resultVolume)

    def _hintFor(self, settings: CorrectionSettings) -> tuple[str, Tone]:
        if settings.inputVolume is None:
            return _("Choose a cone-beam CT. Load one with File > Add DICOM Data, or click Load sample."), Tone.INFO
        if not settings.model:
            return _("Choose the model's file."), Tone.INFO
        doubts = {
            Kind.CORRECTED: ALREADY_CORRECTED,
            Kind.PLANNING_CT: _("This looks like a planning CT. Choose the cone-beam scan as the CBCT."),
        }
        return doubts.get(kindOf(settings.inputVolume), ""), Tone.WARNING

    def _showResult(self, corrected: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """All that it says is read from the volume, and so comes back with a saved scene."""
        settings = self.settings
        if corrected and (record := recordOf(corrected)):
            self.summary.show(*describeResult(corrected))
            self.warnings.show("\n".join(record.notes), Tone.WARNING)
            self.viewBar.offer(Review(inputOf(corrected), corrected, guideOf(corrected) or settings.planningCt))
        else:
            self.summary.clear()
            self.warnings.clear()
            self.viewBar.offer(Review(settings.inputVolume, None, settings.planningCt))

    def _onCtMoved(self, ct: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.jobView.clear()
        self.settings.useResampledCt(ct)
        self.refresh()

    def _apply(self) -> None:
        settings = self.settings
        settings.resultVolume = None  # An earlier result must not pass for this one if it fails.
        ct = settings.planningCt if settings.guided else None
        guidance = Guidance(ct, settings.extend, settings.samePatient) if ct else None
        job = CorrectionJob(settings.inputVolume, settings.model, settings.options, guidance, settings.uncertainty)
        self.jobView.start(job, self._onCorrected)
        if job.running:
            qt.QTimer.singleShot(30, prepareSecondRow)

    def _onCorrected(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.settings.resultVolume = corrected
        if ct := guideOf(corrected):
            self.settings.useResampledCt(ct)
        self.viewBar.showView(View.BEFORE_AFTER)
        reveal(self._result)

    def _onSampleLoaded(self, sample: Sample) -> None:
        if slicer.app.layoutManager():
            slicer.util.setSliceViewerLayers(background=sample.cbct, foreground=None, fit=True)

    def _onBusyChanged(self) -> None:
        self.refresh()
        self._warmTimer.start(_REWARM_MS)

    def _warmUp(self) -> None:
        if not self.jobView.busy:
            with suppress(CBCTError):  # Apply will say why no process starts.
                standby.warmUp()
            qt.QTimer.singleShot(_REWARM_MS, prepareSecondRow)
