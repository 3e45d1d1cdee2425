"""`simulate`: from a folder of CTs to a folder of pairs."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from cbct_correction.datasets.cases import PATIENT_FILE, SIMULATION_RECORD
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.image.width import body_width
from cbct_correction.io.atomic import check_writable_beside, filling
from cbct_correction.io.reading import read_volume
from cbct_correction.io.writing import write_volume
from cbct_correction.options.simulation import DEFAULT_SCANNER, SimulateOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.simulation.rtk.acquisition import acquire, sampling
from cbct_correction.simulation.rtk.projection import check_installed
from cbct_correction.simulation.rtk.scanner import find_scanner, read_scanner
from cbct_correction.simulation.rtk.sources import SourceCt, find_sources

FORMAT_VERSION = 1


@dataclass
class Simulation:
    made: list[Path] = field(default_factory=list)
    found: list[Path] = field(default_factory=list)
    """Cases that an earlier run finished."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by CT."""


def simulate(
    cts: str | Path,
    pairs: str | Path,
    scanner: str | Path = DEFAULT_SCANNER,
    options: SimulateOptions | None = None,
    progress: Progress = silent,
) -> Simulation:
    """Scans every CT under `cts` into `pairs`. A CT that fails is listed in the result, and the others go on."""
    cts, pairs, options = Path(cts).expanduser(), Path(pairs).expanduser(), options or SimulateOptions()
    simulator = Simulator(pairs, scanner, options)
    if cts.resolve().is_relative_to(pairs.resolve()):
        raise CBCTError(f"The CTs lie in '{pairs}'. The pairs need a folder of their own.")
    sources, problems = find_sources(cts, options.split, pairs)
    done = simulator.run(sources, progress)
    done.failed |= problems
    return done


class Simulator:
    def __init__(self, pairs: Path, scanner: str | Path, options: SimulateOptions) -> None:
        check_installed()
        path = find_scanner(scanner)
        self._pairs, self._options = pairs, options
        self._scanner, self._name = read_scanner(path), re.sub(r"[^\w-]+", "_", path.stem)
        sampling(self._scanner, options.binning)  # refuses a binning once, and not for each CT
        try:
            check_writable_beside(pairs / SIMULATION_RECORD)
        except OSError as error:
            raise CBCTError(f"Cannot write '{pairs}': {error.strerror}.") from error

    def run(self, sources: Sequence[SourceCt], progress: Progress = silent) -> Simulation:
        done, keys, scans = Simulation(), self._earlier_keys(sources), self._options.scans
        for count, source in enumerate(sources):
            try:
                progress(count / len(sources), "Simulating")
                for number, (case, is_new) in enumerate(self._cases(source, keys), 1):
                    (done.made if is_new else done.found).append(case)
                    progress((count + number / scans) / len(sources), "Simulating")
            except Exception as error:
                if ends_the_run(error):
                    raise
                done.failed[source.name] = cause_of(error)
        return done

    def _earlier_keys(self, sources: Sequence[SourceCt]) -> dict[str, str]:
        """A patient keeps their key when another of their CTs is added."""
        patients, keys = {source.name: source.patient for source in sources}, {}
        for case in sorted(self._pairs.glob("*")):
            if (name := _read_record(case).get("ct_name")) in patients and (case / PATIENT_FILE).is_file():
                keys[patients[name]] = (case / PATIENT_FILE).read_text("utf-8-sig", "replace").strip()
        return keys

    def _cases(self, source: SourceCt, keys: dict[str, str]) -> Iterator[tuple[Path, bool]]:
        ct = Scan.cleaned(read_volume(source.path, source.series, source.files).image)
        # From the voxels, so that neither the key nor the seed tells or depends on anyone's name.
        digest = hashlib.sha256(ct.hu.data).hexdigest()[:16]
        key, options = keys.setdefault(source.patient, digest), self._options
        record = {
            "format_version": FORMAT_VERSION,
            "ct_name": source.name,
            "ct_digest": digest,
            "scanner": {name: value for name, value in asdict(self._scanner).items() if np.isfinite(value)},
            **{name: getattr(options, name) for name in ("binning", "artefacts", "seed")},
        }
        for number in range(1, options.scans + 1):
            case = self._pairs / f"{source.name}_{self._name}_{number}"
            if earlier := _read_record(case):
                if changed := [name for name, value in record.items() if earlier.get(name) != value]:
                    raise CBCTError(f"'{case}' was made with another {', '.join(changed)}. Choose a new folder.")
            else:
                with filling(case) as draft:
                    rng = np.random.default_rng([options.seed, int(digest, 16), number, *self._name.encode()])
                    pair = acquire(ct, self._scanner, options.binning, options.artefacts == "on", rng)
                    for role, volume in vars(pair).items():
                        write_volume(volume, draft / f"{role}.nrrd")
                    (draft / PATIENT_FILE).write_text(f"{key}\n", "utf-8")
                    width_mm, cut = body_width(ct, sitk.GetArrayViewFromImage(pair.mask) > 0, VoxelGrid.of(pair.mask))
                    whole = record | {"width_mm": width_mm, "width_is_cut": cut}
                    (draft / SIMULATION_RECORD).write_text(json.dumps(whole, indent=2) + "\n", "utf-8")
            yield case, not earlier


def _read_record(case: Path) -> dict[str, Any]:
    """Empty for anything that `simulate` did not make."""
    try:
        return dict(json.loads((case / SIMULATION_RECORD).read_text("utf-8-sig")))
    except (OSError, ValueError, TypeError):
        return {}
