"""The half of application.py that Slicer runs. A block is the time between two ticks of a fast timer."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import qt
import slicer

from cbct_correction.progress import silent
from CBCTCorrectionLib.process.child import ChildProcess
from CBCTCorrectionLib.process.output import ChildOutput
from CBCTCorrectionLib.selftest.support import moduleWidget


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


def command_seconds(path, model):
    """The command alone under Slicer's Python, whose torch may be another build than the command line's."""
    started, ended = time.perf_counter(), []
    arguments = ["correct", path, str(Path(path).with_name("alone.nrrd")), f"--model={model}"]
    child = ChildProcess(arguments, ChildOutput(silent), ended.append)
    while not ended:
        child.waitBriefly()
    assert ended == [True]
    return time.perf_counter() - started


def main(path, models, repeats, output):
    slicer.util.mainWindow().showNormal()
    slicer.util.mainWindow().setGeometry(0, 0, 1500, 860)
    slicer.util.loadVolume(path)
    idle(1)
    facts = {"open": timed(moduleWidget), "apply": {model: [] for model in models}}
    module = moduleWidget()
    panel = module.correctPanel
    for model in models:
        panel.settings.model = model
        for _ in range(repeats):
            if earlier := panel.settings.resultVolume:
                slicer.mrmlScene.RemoveNode(earlier)
            facts["apply"][model].append(timed(panel.applyButton.click, lambda: not panel.jobView.busy))
            assert panel.settings.resultVolume, panel.jobView.notice.text
    facts["alone"] = {model: min(command_seconds(path, model) for _ in range(repeats)) for model in models}
    facts["tab"] = timed(lambda: module.tabs.setCurrentIndex(1))
    facts["measure"] = timed(module.measurePanel.ui.buttons["measure"].click)
    assert module.measurePanel.ui.results.lines, module.measurePanel.ui.notice.text
    Path(output).write_text(json.dumps(facts))


main(*json.loads(sys.argv[-1]))
