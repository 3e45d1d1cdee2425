"""The `export` command."""

from argparse import ArgumentParser, Namespace

from cbct_correction.cli.arguments import path
from cbct_correction.cli.commands.correct import add_source, add_writing
from cbct_correction.cli.reporting import Reporter

SUMMARY = "Write a volume that was corrected earlier as DICOM."


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="VOLUME", type=path, help="NRRD or MHA file that correct wrote")
    parser.add_argument("output", metavar="FOLDER", type=path, help="new or empty folder")
    add_source(parser, required=True)
    parser.add_argument(
        "--borrowed", metavar="MASK", type=path, help="An extended volume's mask, if it is not beside it."
    )
    add_writing(parser)


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.io.atomic import check_new_folder
    from cbct_correction.io.dicom.export import check_pairing, read_borrowed, source_slices, write_dicom
    from cbct_correction.io.reading import read_volume

    check_new_folder(arguments.output)
    reporter.progress(0, "Reading the volume and its source")
    image = read_volume(arguments.input).image
    source = read_volume(arguments.source, arguments.series)
    source_slices(source)
    check_pairing(image, source, arguments.patient_only)
    borrowed = read_borrowed(image, arguments.input, arguments.borrowed)
    reporter.progress(0.6, "Writing DICOM")
    done = write_dicom(
        image,
        source,
        arguments.output,
        arguments.equipment,
        arguments.allow_truncated,
        borrowed,
        arguments.patient_only,
    )
    text = f"Wrote {arguments.output} ({done.contents})"
    reporter.result(text, output=arguments.output, contents=done.contents, notes=done.notes)
