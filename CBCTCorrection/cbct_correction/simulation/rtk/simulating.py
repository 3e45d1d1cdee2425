"""`simulate`: from a folder of CTs to a folder of pairs."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from cbct_correction.datasets.case_writing import write_case
from cbct_correction.datasets.cases import PATIENT_FILE, SIMULATION_RECORD
from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.survey import searchable
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.image.width import body_width
from cbct_correction.io.atomic import check_new_folder, check_writable
from cbct_correction.options.simulation import DEFAULT_SCANNER, SimulateOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.simulation.rtk.acquisition import acquire, sampling
from cbct_correction.simulation.rtk.projection import check_installed
from cbct_correction.simulation.rtk.scanner import find_scanner, read_scanner
from cbct_correction.simulation.rtk.sources import find_cts

FORMAT_VERSION = 1


@dataclass
class Simulation:
    made: list[Path] = field(default_factory=list)
    found: list[Path] = field(default_factory=list)
    """Cases that an earlier run finished."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by the CT's path."""
    cts: dict[Path, Path] = field(default_factory=dict)
    """The CT of each case. A case's own name tells nothing of it, since paths are often named after patients."""


def simulate(
    cts: str | Path,
    pairs: str | Path,
    scanner: str | Path = DEFAULT_SCANNER,
    options: SimulateOptions | None = None,
    progress: Progress = silent,
) -> Simulation:
    """Scans planning CTs with a simulated cone-beam scanner, and writes the pairs that `train` reads.

    Args:
        cts: A folder or zip archive of CTs, as DICOM series or image files.
        pairs: The folder for the pairs. Those that it holds already are kept as they are.
        scanner: A bundled scanner's name, or a scanner's TOML file.
        options: How many scans are made of each CT, and how finely.
        progress: Called with the finished fraction and the name of the step.

    Returns:
        The cases that were made or found, and why any CT failed. The other CTs go on.

    Raises:
        CBCTError: itk-rtk is not installed, there is no CT, or a folder, the disk or the scanner cannot be used.

    Example:
        >>> done = simulate("cts", "pairs", "elekta", SimulateOptions(scans=3))
    """
    cts, pairs, options = Path(cts).expanduser(), Path(pairs).expanduser(), options or SimulateOptions()
    simulator = Simulator(pairs, scanner, options)
    if cts.resolve().is_relative_to(pairs.resolve()):
        raise CBCTError(f"The CTs lie in '{pairs}'. The pairs need a folder of their own.")
    with searchable(cts) as searched:
        sources, problems = find_cts(searched, options.split, pairs)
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
        check_writable(pairs)
        self._earlier: dict[str, list[Path]] = defaultdict(list)
        """The cases that are there already, by the digest of their CT."""
        for case in sorted(pairs.glob("*")):
            self._earlier[_read_record(case).get("ct_digest", "")].append(case)

    def run(self, cts: Sequence[FoundScan], progress: Progress = silent) -> Simulation:
        done, keys, scans = Simulation(), self._earlier_keys(cts), self._options.scans
        for count, ct in enumerate(cts):
            try:
                progress(count / len(cts), "Simulating")
                for number, (case, is_new) in enumerate(self._cases(ct, keys), 1):
                    (done.made if is_new else done.found).append(case)
                    done.cts[case] = ct.place
                    progress((count + number / scans) / len(cts), "Simulating")
            except Exception as error:
                if ends_the_run(error):
                    raise
                done.failed[ct.relative.as_posix()] = cause_of(error)
        return done

    def _earlier_keys(self, cts: Sequence[FoundScan]) -> dict[str, str]:
        """By patient, so that a patient keeps their key when another of their CTs is added."""
        counts, keys = Counter(ct.patient for ct in cts), {}
        for ct in cts:
            if self._earlier and counts[ct.patient] > 1 and ct.patient not in keys:
                with suppress(CBCTError, OSError):  # A CT that cannot be read is reported when its turn comes.
                    for case in self._earlier.get(_digest(ct.read()), [])[:1]:
                        keys[ct.patient] = (case / PATIENT_FILE).read_text("utf-8-sig", "replace").strip()
        return keys

    def _cases(self, source: FoundScan, keys: dict[str, str]) -> Iterator[tuple[Path, bool]]:
        digest, options = _digest(ct := source.read()), self._options
        key = keys.setdefault(source.patient, digest)
        record = {
            "format_version": FORMAT_VERSION,
            "ct_digest": digest,
            "scanner": {name: value for name, value in asdict(self._scanner).items() if np.isfinite(value)},
            **{name: getattr(options, name) for name in ("binning", "artefacts", "seed")},
        }
        for number in range(1, options.scans + 1):
            ending = f"_{self._name}_{number}"
            same = (case for case in self._earlier.get(digest, []) if case.name.endswith(ending))
            case = next(same, self._pairs / f"{digest}{ending}")
            if earlier := _read_record(case):
                if changed := [name for name, value in record.items() if earlier.get(name) != value]:
                    raise CBCTError(f"'{case}' was made with another {', '.join(changed)}. Choose a new folder.")
            else:
                check_new_folder(case)
                rng = np.random.default_rng([options.seed, int(digest, 16), number, *self._name.encode()])
                pair = acquire(ct, self._scanner, options.binning, options.artefacts == "on", rng)
                width_mm, cut = body_width(ct, sitk.GetArrayViewFromImage(pair.mask) > 0, VoxelGrid.of(pair.mask))
                whole = record | {"width_mm": width_mm, "width_is_cut": cut}
                write_case(case, vars(pair), key, documents={SIMULATION_RECORD: whole})
            yield case, not earlier


def _digest(ct: Scan) -> str:
    """From the voxels, so that no name, key or seed tells or depends on who the patient is."""
    return hashlib.sha256(ct.hu.data).hexdigest()[:16]


def _read_record(case: Path) -> dict[str, Any]:
    """Empty for anything that `simulate` did not make."""
    try:
        return dict(json.loads((case / SIMULATION_RECORD).read_text("utf-8-sig")))
    except (OSError, ValueError, TypeError):
        return {}
