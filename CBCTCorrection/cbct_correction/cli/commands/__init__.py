"""One file for each command: its SUMMARY, `declare(parser)` and `run(arguments, reporter)`.

Each imports the engine inside `run`, so that --help needs only the standard library and is instant.
"""
