"""What an output folder holds. Standard library only.

A fraction's folder is named after all that went into it. So if it exists it is finished, and none is ever replaced.
"""

PAGE, RESULTS = "course.html", "course.json"
FRACTIONS, CACHE = "fractions", "cache"

RESULT, HISTOGRAMS, DICOM = "result.json", "dvh.json", "dicom"
DOSE, DIFFERENCE = "dose.nrrd", "difference.nrrd"
DOSE_PICTURE, DVH_PICTURE = "dose.png", "dvh.png"
