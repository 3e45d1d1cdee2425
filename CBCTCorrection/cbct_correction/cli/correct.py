import time
from argparse import Namespace

from cbct_correction.cli.reporting import Reporter
from cbct_correction.io.reading import read_volume
from cbct_correction.io.writing import check_output, write_volume
from cbct_correction.models.catalog import find_model
from cbct_correction.progress import part_of


def run(arguments: Namespace, reporter: Reporter) -> None:
    started = time.perf_counter()
    model_file = find_model(arguments.model)
    check_output(arguments.output, [arguments.input, model_file])
    reporter.progress(0, "Reading the scan")
    image = read_volume(arguments.input, arguments.series).image

    # Only now, so that bad input is refused without the wait for torch.
    reporter.progress(0.1, "Loading the model")
    from cbct_correction.correction.workflow import run_correction
    from cbct_correction.models.model import load_model

    model = load_model(model_file)
    result = run_correction(image, model, arguments.options, part_of(reporter.progress, 0.5, 0.9))
    reporter.progress(0.9, "Writing the result")
    write_volume(result.image, arguments.output)
    seconds = time.perf_counter() - started
    reporter.result(
        f"Wrote {arguments.output} (model {model.card.name}, {result.device}, {seconds:.1f} s)",
        output=arguments.output,
        model=model.card.name,
        model_sha256=model.sha256,
        device=result.device,
        truncated=result.truncated,
        input_offset_hu=result.input_offset_hu,
        notes=result.notes,
        seconds=seconds,
    )
