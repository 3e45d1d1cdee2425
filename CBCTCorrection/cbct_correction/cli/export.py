from argparse import Namespace

from cbct_correction.cli.reporting import Reporter
from cbct_correction.correction.export import as_source, check_pairing, read_borrowed, write_dicom
from cbct_correction.io.atomic import check_new_folder
from cbct_correction.io.reading import read_volume


def run(arguments: Namespace, reporter: Reporter) -> None:
    check_new_folder(arguments.output)
    reporter.progress(0, "Reading the volume and its source")
    image = read_volume(arguments.input).image
    volume = read_volume(arguments.source, arguments.series)
    source = as_source(volume, arguments.source, patient_only=arguments.patient_only)
    check_pairing(image, source)
    borrowed = read_borrowed(image, arguments.input, arguments.borrowed)
    reporter.progress(0.6, "Writing DICOM")
    contents = write_dicom(image, source, arguments.output, arguments.equipment, arguments.allow_truncated, borrowed)
    reporter.result(f"Wrote {arguments.output} ({contents})", output=arguments.output, contents=contents)
