"""The command line, run by Slicer. Keep this file ASCII: Slicer opens it with no stated encoding.

Slicer --no-splash --no-main-window --python-script headless.py -- correct INPUT OUTPUT
"""

import sys
import traceback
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


if __name__ == "__main__":
    try:
        exitCode = runCommand(sys.argv[1:])
    except BaseException:  # Slicer stays open for ever after a script that raises.
        traceback.print_exc()
        exitCode = 1
    sys.exit(exitCode)
