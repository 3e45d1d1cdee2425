"""What a scanner's name tells. Standard library only."""

import re

CONE_BEAM_MODEL = re.compile(r"cone.?beam|cbct|on.board imager|patient verification|\b(obi|pva|xvi)\b", re.I)
"""Found in the ManufacturerModelName of the imagers on treatment machines."""
