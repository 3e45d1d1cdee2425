"""Writes docs/results.md and its pictures."""

import argparse
from pathlib import Path

import SimpleITK as sitk

from benchmarks.results import findings
from benchmarks.results.methods import MODELS, all_methods
from benchmarks.results.pictures import WINDOW_HU, save_sheet
from benchmarks.results.scans import CLINIC, CLINIC_TEST, CLINIC_TRAIN, FOREST, TEST, RealAbdomen
from benchmarks.results.scoring import TRUTH, result_of
from benchmarks.results.transfer import SETTINGS, transfer_methods

_ROOT = Path(__file__).resolve().parents[3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=_ROOT / "runs" / "results", help="keeps scans, runs and scores")
    parser.add_argument("--docs", type=Path, default=_ROOT / "docs", help="gets the page")
    arguments = parser.parse_args()
    work, docs = arguments.work, arguments.docs
    sitk.ProcessObject.SetGlobalWarningDisplay(False)

    def scores(methods, scans):
        return {method.name: [result_of(method, scan, work).figures for scan in scans] for method in methods}

    def sheet(name, methods, scans):
        columns = [*methods, TRUTH]
        rows = {label: [result_of(method, scan, work).plane for method in columns] for label, scan in scans.items()}
        save_sheet(docs / "results" / name, [method.name for method in columns], rows)

    test, clinic, abdomen = TEST.made_in(work), CLINIC_TEST.made_in(work), RealAbdomen()
    methods, transfers = all_methods(work), transfer_methods(work)
    simulated, real, transfer = scores(methods, test), scores(methods, [abdomen]), scores(transfers, clinic)

    page = Path(__file__).with_name("page.md").read_text("utf-8")
    page = page.format(
        low=WINDOW_HU[0],
        high=WINDOW_HU[1],
        models=", ".join(f"`{name}`" for name in MODELS),
        test=TEST,
        forest=FOREST,
        clinic=CLINIC,
        clinic_train=CLINIC_TRAIN,
        clinic_test=CLINIC_TEST,
        settings=SETTINGS,
        simulated_table=findings.simulated_table(simulated, [scan.scanner for scan in test]),
        simulated_findings=findings.simulated_findings(simulated),
        real_table=findings.real_table(real),
        real_findings=findings.real_findings(real),
        transfer_table=findings.simulated_table(transfer),
        transfer_findings=findings.transfer_findings(transfer),
    )
    (docs / "results.md").write_text(page, "utf-8")
    sheet("methods.jpg", methods, {f"{scan.subject}\n{scan.scanner}": scan for scan in test[::2]} | {"real": abdomen})
    sheet("transfer.jpg", transfers, {scan.subject: scan for scan in clinic[:: CLINIC_TEST.scans]})
    print(f"Wrote {docs / 'results.md'}")


if __name__ == "__main__":
    main()
