"""The Train panel: pairs, a starting point, a folder for the run, Start."""

import re
from pathlib import Path

import qt
from slicer.i18n import tr as _

from cbct_correction import CBCTError, TrainOptions
from cbct_correction.options import DEFAULT_MODEL, NETWORKS
from cbct_correction.training.run import files
from cbct_correction.training.run.result import TrainingResult
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.job_view import JobView
from CBCTCorrectionLib.panels.model_selector import ModelSelector
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.options_form import OptionsForm
from CBCTCorrectionLib.panels.pair_adder import PairAdder
from CBCTCorrectionLib.panels.pair_review import PairReview
from CBCTCorrectionLib.panels.preparer import Preparer
from CBCTCorrectionLib.panels.view_bar import showChart
from CBCTCorrectionLib.panels.widgets import button, folded, folderEdit, form, mainButton, onPathChanged, page, row
from CBCTCorrectionLib.preferences import rememberModel
from CBCTCorrectionLib.process.train import TrainJob
from CBCTCorrectionLib.scene.charts import Curve, storeChart
from CBCTCorrectionLib.wording import Tone

FOLDER_SETTINGS = ("CBCTCorrection/Train/Pairs", "CBCTCorrection/Train/Run")


class TrainPanel:
    """A run outlives scenes, so its folders are kept in Slicer's settings, and its options in its own folder."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        self._logic = logic
        self._model = DEFAULT_MODEL
        self._job: TrainJob | None = None
        self._plotted: dict[str, list[float]] = {}
        self._createWidgets()
        self._layOut()
        for edit, key in zip((self.pairsEdit, self.runEdit), FOLDER_SETTINGS, strict=True):
            edit.setCurrentPath(str(qt.QSettings().value(key, "")))
            onPathChanged(edit, lambda path: self._refresh())
        self._refresh()

    def enter(self) -> None:
        self._refresh()

    def cleanup(self) -> None:
        self.jobView.cleanup()
        self.preparer.jobView.cleanup()
        self.pairAdder.cleanup()
        self._timer.stop()

    @property
    def _run(self) -> Path:
        return Path(self.runEdit.currentPath).expanduser()

    @property
    def _resumes(self) -> bool:
        return bool(self.runEdit.currentPath) and (self._run / files.CHECKPOINT).is_file()

    def _createWidgets(self) -> None:
        self.pairsEdit = folderEdit(_("Holds a folder for each case, with a cbct and a ct image in it."))
        self.runEdit = folderEdit(_("A new or empty folder for the model, or an earlier run to resume."))
        self.pairAdder = PairAdder(self._logic, lambda: self.pairsEdit.currentPath)
        self.review = PairReview(lambda: self.pairsEdit.currentPath)
        self.preparer = Preparer(lambda: self.pairsEdit.currentPath, self._refresh, self.review.open)
        onPathChanged(self.pairsEdit, lambda path: self.review.close())
        self.networkMenu = qt.QComboBox()
        self.networkMenu.addItem(_("Fine-tune a model"))
        self.networkMenu.addItems([_("New {network}").format(network=network) for network in NETWORKS])
        self.networkMenu.setToolTip(_("Fine-tuning needs the fewest pairs and no GPU."))
        self.networkMenu.connect("currentIndexChanged(int)", lambda index: self._refresh())
        self.modelSelector = ModelSelector(self._onModelChosen)
        self.optionsForm: OptionsForm[TrainOptions] = OptionsForm(
            TrainOptions(), lambda options: self.optionsForm.show(options), hidden=("network",)
        )
        self.hint, self.warnings = Notice(), Notice()
        self.startButton = mainButton(_("Start"), _("Train in the background."), self._start)
        self.jobView = JobView(self._onBusyChanged)
        self.jobView.cancelButton.setText(_("Stop"))
        self.curveMenu = qt.QComboBox()
        self.curveMenu.addItems([_("Validation MAE (HU)"), _("Validation SSIM"), _("Training loss")])
        self.curveMenu.connect("currentIndexChanged(int)", lambda index: self._plot(show=True))
        self.plotButton = button(_("Show curve"), _("Plot the run's history."), lambda: self._plot(show=True))
        self._timer = qt.QTimer()
        self._timer.setInterval(500)
        self._timer.connect("timeout()", self._follow)

    def _layOut(self) -> None:
        self._choices = form(
            (_("Pairs:"), self.pairsEdit),
            *(part.widget for part in (self.preparer, self.pairAdder, self.review)),
            (_("Network:"), self.networkMenu),
            (_("Model:"), self.modelSelector.widget),
            (_("Run folder:"), self.runEdit),
        )
        self.advanced = folded(_("Advanced"), self.optionsForm.widget)
        self._curves = row(self.curveMenu, self.plotButton)
        notices = (self.jobView.widget, self.warnings.widget)
        self.widget = page(self._choices, self.hint.widget, self.startButton, *notices, self._curves, self.advanced)

    def _refresh(self) -> None:
        busy, resumes, fineTunes = self.jobView.busy, self._resumes, self.networkMenu.currentIndex == 0
        self.modelSelector.show(self._model)
        self._choices.setEnabled(not busy)
        self.pairsEdit.setEnabled(not self.preparer.jobView.busy)
        self.networkMenu.setEnabled(not resumes)
        self.modelSelector.widget.setEnabled(fineTunes and not resumes)
        self.optionsForm.widget.setEnabled(not busy and not resumes)
        self._curves.setEnabled(bool(self.runEdit.currentPath) and (self._run / files.HISTORY).is_file())
        again = _("Resume") if (self._run / files.CACHE).is_dir() else _("Show result")
        self.startButton.setText(again if resumes and not busy else _("Start"))
        needs = {
            _("Training can start when the pairs are prepared."): not self.preparer.jobView.busy,
            _("Choose a folder of pairs, or an empty one to add pairs to."): self.pairsEdit.currentPath.strip(),
            _("Choose a new or empty folder for the run."): self.runEdit.currentPath.strip(),
            _("Choose the model's file."): self._model or resumes or not fineTunes,
        }
        missing = next((hint for hint, met in needs.items() if not met), "")
        self.startButton.setEnabled(not busy and not missing)
        taken = _("This folder holds a run, which keeps its own settings. For a new run, choose another folder.")
        self.hint.show("" if busy else missing or taken * resumes)

    def _onModelChosen(self, model: str) -> None:
        self._model = model
        self._refresh()

    def _start(self) -> None:
        options, start = TrainOptions(), None
        if not self._resumes:
            network = (None, *NETWORKS)[self.networkMenu.currentIndex]
            options = TrainOptions(**self.optionsForm.options.given(), network=network)
            start = None if network else self._model
        for edit, key in zip((self.pairsEdit, self.runEdit), FOLDER_SETTINGS, strict=True):
            qt.QSettings().setValue(key, edit.currentPath)
        self.warnings.clear()
        self._plotted = {}
        self._job = TrainJob(Path(self.pairsEdit.currentPath), self._run, options, start)
        self.jobView.start(self._job, self._onTrained)

    def _onBusyChanged(self) -> None:
        if self.jobView.busy:
            self._timer.start()
        else:
            self._timer.stop()
            self._follow()
            if self._job and (model := self._job.runFolder / files.MODEL).is_file():  # also after Stop
                rememberModel(model)
            self._job = None
        self._refresh()

    def _follow(self) -> None:
        if self._job:
            self.warnings.show("\n".join(self._job.output.warnings), Tone.WARNING)
            self._plot(show=False)

    def _plot(self, show: bool) -> None:
        """Unless asked to `show` it, only a run's first points change the layout."""
        try:
            history = files.read_history(self._run)
        except CBCTError as error:
            self.warnings.show(str(error), Tone.ERROR)
            return
        if files.VALIDATION_MAE not in history or (history == self._plotted and not show):
            return
        losses = [name for name in history if name not in ("step", files.VALIDATION_MAE, files.VALIDATION_SSIM)]
        columns = ([files.VALIDATION_MAE], [files.VALIDATION_SSIM], losses)[self.curveMenu.currentIndex]
        curves = [Curve("step", name, name.replace("_", " "), markers=True) for name in columns]
        titles = ("Training", _("Step"), self.curveMenu.currentText)
        chart = storeChart(self._logic.getParameterNode(), "TrainChart", titles, history, curves)
        if show or not self._plotted:
            showChart(chart)
        self._plotted = history
        self._curves.setEnabled(True)

    def _onTrained(self, result: TrainingResult) -> None:
        text = _("The model is now in the Correct tab. On the validation patients:\n{table}")
        table = re.sub(" +", " ", result.table())  # Its columns are for a terminal.
        isDoubtful = result.warnings() or (self._job and self._job.output.warnings)
        self.jobView.tell(text.format(table=table), Tone.INFO if isDoubtful else Tone.SUCCESS)
