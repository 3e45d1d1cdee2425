"""The scans under a folder: what each is, whose it is, and which CT goes with which CBCT."""
