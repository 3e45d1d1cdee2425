"""Everything that needs Slicer. Imports run one way: panels, logic, process, scene, then the engine."""

import sys
from pathlib import Path

MODULE_FOLDER = Path(__file__).resolve().parents[1]
TUTORIAL = MODULE_FOLDER.parent / "docs" / "tutorial.md"

# Slicer appends this folder to the path, where a pip-installed engine of another version would hide the bundled one.
sys.path.insert(0, str(MODULE_FOLDER))
