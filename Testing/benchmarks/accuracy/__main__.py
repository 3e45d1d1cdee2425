import argparse
import json
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from benchmarks import accuracy
from benchmarks.accuracy import disease, mild, patients, streaks, uncertainty
from benchmarks.accuracy.corrector import Corrector
from cbct_correction import load_model
from cbct_correction.models.catalog import find_model
from cbct_correction.models.model import save_model

CURVE = Path(__file__).parents[3] / "docs/images/calibration.png"
PARTS = {
    part.__name__: part
    for part in (
        *(patients.real_slices, patients.real_abdomen),
        *(disease.organs, disease.guided_organs, disease.lesions),
        *(mild.mild_shading, mild.day_to_day, mild.good_scans),
        *(streaks.catphans, streaks.small_things, streaks.invented, uncertainty.calibration),
    )
}


def main():
    parser = argparse.ArgumentParser(description=accuracy.__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--model", default="shading")
    parser.add_argument("--record", action="store_true", help="write the model's card and the calibration curve")
    arguments = parser.parse_args()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    model, results = load_model(arguments.model), {}
    for name in arguments.parts or PARTS:
        results[name] = accuracy.rounded(PARTS[name](Corrector(model)))
        rows = (f"  {row}: {json.dumps(figures)}" for row, figures in results[name].items())
        print(name, *rows, sep="\n", flush=True)
    if arguments.record:
        card = replace(model.card, results=model.card.results | results)
        save_model(card, model.network, find_model(arguments.model))
        if "calibration" in results:
            uncertainty.draw_curve(results["calibration"], CURVE)


if __name__ == "__main__":
    main()
