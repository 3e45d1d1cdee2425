"""Writes the tables and pictures of docs/method/results.md."""

import argparse
from functools import reduce
from pathlib import Path

import SimpleITK as sitk

from benchmarks.results.dose import dose_table
from benchmarks.results.methods import WATER, all_methods
from benchmarks.results.pictures import save_sheet
from benchmarks.results.scans import CLINIC_TEST, TEST, RealAbdomen
from benchmarks.results.scoring import TRUTH, result_of
from benchmarks.results.tables import real_table, simulated_table, with_table
from benchmarks.results.transfer import transfer_methods

_ROOT = Path(__file__).resolve().parents[3]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("methods", "dose", "transfer"), help="one of the experiments")
    parser.add_argument("--work", type=Path, default=_ROOT / "runs" / "results", help="keeps scans, runs and scores")
    parser.add_argument("--docs", type=Path, default=_ROOT / "docs", help="holds the page")
    arguments = parser.parse_args()
    work, docs = arguments.work, arguments.docs
    sitk.ProcessObject.SetGlobalWarningDisplay(False)

    def scores(methods, scans):
        return {method.name: [result_of(method, scan, work).figures for scan in scans] for method in methods}

    def sheet(name, methods, scans):
        columns = [*methods, TRUTH]
        rows = {label: [result_of(method, scan, work).plane for method in columns] for label, scan in scans.items()}
        save_sheet(docs / "images" / name, [method.name for method in columns], rows)

    tables = []
    if arguments.only in (None, "methods"):
        methods, test, abdomen = all_methods(work), TEST.made_in(work), RealAbdomen()
        tables.append(simulated_table("Simulated", scores(methods, test), [scan.scanner for scan in test]))
        tables.append(real_table(scores(methods, [abdomen])))
        shown = {f"{scan.subject}\n{scan.scanner}": scan for scan in test[::2]} | {"real": abdomen}
        sheet("methods.jpg", [method for method in methods if method is not WATER], shown)
    if arguments.only in (None, "dose"):
        tables.append(dose_table(all_methods(work), TEST.made_in(work), RealAbdomen(), work))
    if arguments.only in (None, "transfer"):
        methods, clinic = transfer_methods(work), CLINIC_TEST.made_in(work)
        tables.append(simulated_table("Simulated clinic", scores([WATER, *methods], clinic)))
        sheet("transfer.jpg", methods, {scan.subject: scan for scan in clinic[:: CLINIC_TEST.scans]})
    page = docs / "method" / "results.md"
    page.write_text(reduce(with_table, tables, page.read_text("utf-8")), "utf-8")
    print(f"Wrote {page}")


if __name__ == "__main__":
    main()
