"""Options of `simulate`."""

from dataclasses import dataclass

from cbct_correction.options import Options, option

DEFAULT_SCANNER = "varian-half-fan"


@dataclass(frozen=True)
class SimulateOptions(Options):
    split: str | None = option(
        None, "Which CTs of a manifest.csv to scan; train unless given.", choices=("train", "test")
    )
    scans: int = option(1, "Scans of each CT, each with its own isocentre, scatter and noise.", limits=(1, 1000))
    binning: int = option(8, "Panel columns to a pixel, and half the rows to a slice.", limits=(1, 32))
    artefacts: str = option("on", "Whether to add scatter, beam hardening and noise.", choices=("on", "off"))
    seed: int = option(0, "Seed of everything that is random.", limits=(0, 2**32 - 1))
