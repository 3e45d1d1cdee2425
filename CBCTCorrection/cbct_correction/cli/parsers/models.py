"""The arguments of `models`."""

import argparse

SUMMARY = "List the bundled models, or show one model's card."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="NAME|FILE", nargs="?")
