"""A child process that gets ready to correct a scan before it is told which, so that Apply need not wait for torch.

`python -m cbct_correction.cli.standby` reads one line from stdin, a JSON list of arguments, and then does what
`python -m cbct_correction --child ARGUMENTS` does. It runs that one command, and exits if stdin closes first.
"""

import gc
import json
import os
import sys
import warnings
from contextlib import suppress
from importlib import import_module

from cbct_correction.cli.main import run
from cbct_correction.cli.reporting import say
from cbct_correction.errors import CBCTError

_ALSO_NEEDED = ("scan_file", "planning_file", "stages.guidance", "stages.extension")


def stand_by() -> None:
    say(json.dumps({"event": "start", "pid": os.getpid()}), sys.stdout)
    gc.disable()
    _warm_up()
    gc.freeze()
    gc.enable()
    code = 0
    if line := sys.stdin.buffer.readline():
        sys.argv[1:] = ["--child", *json.loads(line)]
        try:
            run()
        except SystemExit as stop:
            code = int(stop.code or 0)
    os._exit(code)  # All is written, and the panel would wait while Python takes torch apart.


def _warm_up() -> None:
    """Corrects a small cylinder of water, since torch also sets much up on first use. The GPU is left free."""
    import numpy as np

    from cbct_correction import CorrectionOptions, correct
    from cbct_correction.image.grid import VoxelGrid

    for module in _ALSO_NEEDED:
        import_module(f"cbct_correction.correction.{module}")
    _z, y, x = np.mgrid[:8, -24:24, -24:24]
    hu = np.where(np.hypot(x, y) < 18, -50, -1000).astype(np.int16)
    with suppress(CBCTError), warnings.catch_warnings(action="ignore"):
        correct(VoxelGrid(hu.shape, np.diag([6.0, 6, 6, 1])).image(hu), options=CorrectionOptions(device="cpu"))


if __name__ == "__main__":
    stand_by()
