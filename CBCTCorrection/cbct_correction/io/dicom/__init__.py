"""Reading DICOM CT series."""
