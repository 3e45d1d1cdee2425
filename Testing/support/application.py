"""Runs the Slicer application that the SLICER variable or the PATH names."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from CBCTCorrectionLib import MODULE_FOLDER

_NEEDS_XVFB = sys.platform == "linux" and not os.environ.get("DISPLAY")
SLICER = os.environ.get("SLICER") or shutil.which("Slicer")
UNAVAILABLE = (
    "needs the Slicer application: set SLICER, or put it on the PATH"
    if not SLICER
    else "Slicer needs a display or xvfb-run" * (_NEEDS_XVFB and not shutil.which("xvfb-run"))
)
WITH_MODULE = ("--testing", "--additional-module-path", str(MODULE_FOLDER))


def run_slicer(*arguments: str | Path, timeout_s: float = 900) -> subprocess.CompletedProcess[str]:
    command = [str(SLICER), "--no-splash", *map(str, arguments)]
    if _NEEDS_XVFB:
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24", *command]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, encoding="utf-8", start_new_session=True) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout_s)
        except BaseException:
            # The application is a grandchild, behind its launcher.
            process.kill() if sys.platform == "win32" else os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
