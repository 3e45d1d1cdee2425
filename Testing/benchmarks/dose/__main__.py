"""Prints the figures of docs/method/dose.md."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.dose import changes, speed
from support.plans import depth_doses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("tank", "changes", "speed"))
    parser.add_argument("--subjects", nargs="+", choices=changes.SUBJECTS, default=changes.SUBJECTS)
    parser.add_argument("--work", type=Path, help="a new folder in which to keep the exports and their results")
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        work = arguments.work or Path(temporary)
        if arguments.only in (None, "tank"):
            for energy_mv in (6, 10):
                print("{} MV: {:.1f}% at 10 cm, {:.1f}% at 20 cm".format(energy_mv, *depth_doses(energy_mv)[1]))
        if arguments.only in (None, "changes"):
            print("Change of the target's mean dose in %:     true   found   water   gamma")
            for subject in arguments.subjects:
                for name, *figures in changes.rows_of(subject, work / subject):
                    print(f"{subject:20}{name:20}" + "{:+7.2f} {:+7.2f} {:+7.2f} {:7.1f}".format(*figures), flush=True)
        if arguments.only in (None, "speed"):
            for row in speed.costs(work / "speed"):
                print("{}: {:.1f} s, {:.1f} s of CPU, {:.2f} GB".format(*row), flush=True)


if __name__ == "__main__":
    main()
