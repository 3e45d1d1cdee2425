"""The half of application.py that Slicer runs. A block is the time between two ticks of a fast timer."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import qt
import slicer

from cbct_correction import CorrectionOptions
from CBCTCorrectionLib.requirements import DOSE_REQUIREMENTS, missingRequirements

WARMING_SECONDS = 8
"""Between two clicks, for the next process to load torch. A user takes longer to look at a result."""


def run_events(until):
    loop, timer = qt.QEventLoop(), qt.QTimer()
    timer.connect("timeout()", lambda: until() and loop.quit())
    timer.start(10)
    loop.exec_()
    timer.stop()


def idle(seconds):
    end = time.perf_counter() + seconds
    run_events(lambda: time.perf_counter() > end)


def timed(action, done=lambda: True):
    """Seconds until it is done and drawn; the longest block; and the main thread's most CPU in a block."""
    ticks, timer = [], qt.QTimer()

    def tick():
        ticks.append((time.perf_counter(), time.thread_time()))

    timer.connect("timeout()", tick)
    timer.start(10)
    tick()
    action()
    run_events(done)
    idle(0.05)  # The views draw on a timer of their own.
    tick()
    seconds = ticks[-1][0] - ticks[0][0]
    idle(0.5)
    timer.stop()
    return [seconds, *np.diff(ticks, axis=0).max(0).tolist()]


def apply(panel, repeats, model="shading", destreak=False, guided=False, extend=False):
    settings, runs = panel.settings, []
    settings.model, settings.options = model, CorrectionOptions(destreak=destreak)
    settings.guided, settings.extend = guided, extend
    for _ in range(repeats):
        if earlier := settings.resultVolume:
            slicer.mrmlScene.RemoveNode(earlier)
        idle(WARMING_SECONDS)
        runs.append(timed(panel.applyButton.click, lambda: not panel.jobView.busy))
        assert settings.resultVolume, panel.jobView.notice.text
    return runs


def dose(panel, export):
    panel.exportEdit.setCurrentPath(export)
    panel.resultsEdit.setCurrentPath(str(Path(export).with_name("results")))
    run = timed(panel.calculateButton.click, lambda: not panel.jobView.busy)
    assert panel.results, panel.jobView.notice.text
    return [run]


def main(scan, ct, export, cases, repeats, output):
    """`cases` has the arguments of `apply` by name. The first is the result that is shown and measured."""
    slicer.util.mainWindow().showNormal()
    slicer.util.mainWindow().setGeometry(0, 0, 1366, 768)
    for path in filter(None, (ct, scan)):
        slicer.util.loadVolume(path)
    idle(1)
    facts = {"Open the module": [timed(lambda: slicer.util.selectModule("CBCTCorrection"))]}
    tabs = slicer.util.getModuleWidget("CBCTCorrection").tabs
    for number, (name, choices) in enumerate(cases.items()):
        facts[name] = apply(tabs.open("Correct"), repeats, **choices)
        if number == 0:
            idle(WARMING_SECONDS)
            for button in list(tabs["Correct"].viewBar.buttons.values())[1:]:
                if button.enabled:
                    facts[f"Show {button.text}"] = [timed(button.click)]
            facts["Open the Measure tab"] = [timed(lambda: tabs.open("Measure"))]
            facts["Measure"] = [timed(tabs["Measure"].ui.buttons["measure"].click)]
            assert tabs["Measure"].settings["Table"], tabs["Measure"].jobView.notice.text
    if export and not missingRequirements(DOSE_REQUIREMENTS):
        facts["Dose, first scan"] = dose(tabs.open("Dose"), export)
    Path(output).write_text(json.dumps(facts))


main(*json.loads(sys.argv[-1]))
