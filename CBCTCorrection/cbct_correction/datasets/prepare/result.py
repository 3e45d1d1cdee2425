"""What `prepare` leaves and returns. Standard library only, so that the panel opens at once."""

from dataclasses import dataclass, field
from pathlib import Path

FORMAT_VERSION = 1
OVERLAY = "overlay.png"


@dataclass
class Preparation:
    table: Path
    """Tells which scan each code and case stands for. It identifies patients."""
    made: list[Path] = field(default_factory=list)
    found: list[Path] = field(default_factory=list)
    """Cases of an earlier run, the rejected ones too."""
    failed: list[str] = field(default_factory=list)
    """A line for each scan that was left out, which names its row in `table`."""
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        return f"Pairs: {len(self.made)} new, {len(self.found)} from earlier. Scans left out: {len(self.failed)}."
