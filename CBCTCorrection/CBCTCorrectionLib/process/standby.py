"""Keeps one child process waiting with torch loaded. It serves one command, so nothing passes between patients."""

import json

from CBCTCorrectionLib.process.child import ChildProcess
from CBCTCorrectionLib.requirements import missingRequirements

_waiting: list[ChildProcess] = []


def standingBy() -> ChildProcess | None:
    return next((child for child in _waiting if child.running), None)


def warmUp() -> None:
    """Starts the process, unless one is waiting or the packages have yet to be installed."""
    if not standingBy() and not missingRequirements():
        _waiting[:] = [ChildProcess(["cbct_correction.cli.standby"])]


def dismiss() -> None:
    """Ends the waiting process, which frees its memory and the files of its packages."""
    if child := standingBy():
        child.stopAndWait(0)
    _waiting.clear()


def startCommand(arguments: list[str], warm: bool) -> ChildProcess:
    """Runs a command of the command line. With `warm`, it goes to the waiting process if there is one."""
    if warm and (child := standingBy()):
        _waiting.clear()
        child.sendLine(json.dumps(arguments))
        return child
    return ChildProcess(["cbct_correction", "--child", *arguments])
