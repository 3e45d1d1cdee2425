"""The command line, run by Slicer. Keep this file ASCII: Slicer opens it with no stated encoding.

Slicer --no-splash --no-main-window --python-script headless.py -- correct INPUT OUTPUT
"""

import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path


def runCommand(arguments: list[str]) -> int:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from cbct_correction.cli.main import main
    from CBCTCorrectionLib.requirements import missingRequirements

    code = main(arguments)
    if code == 1 and (missing := missingRequirements()):
        names = ", ".join(requirement.name for requirement in missing)
        print(f"Slicer lacks {names}. To install, click Apply once in the CBCT Correction module.", file=sys.stderr)
    return code


def run() -> int:
    # Slicer's console streams would decorate the output and copy it, file names included, into the application log.
    with redirect_stdout(sys.__stdout__ or sys.stdout), redirect_stderr(sys.__stderr__ or sys.stderr):
        try:
            return runCommand(sys.argv[1:])
        except BaseException:  # Slicer stays open for ever after a script that raises.
            traceback.print_exc()
            return 1
        finally:
            sys.stdout.flush()


if __name__ == "__main__":
    sys.exit(run())
