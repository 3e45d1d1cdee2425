"""Every file format that is read or written, and the record of a correction."""
