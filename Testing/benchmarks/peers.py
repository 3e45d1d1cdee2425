"""What we compare against. `python peers.py INPUT OUTPUT` runs N4 as a whole process."""

import sys

import numpy as np
import SimpleITK as sitk


def n4(cbct):
    """SimpleITK's N4, shrunk 4x4x2 with 4 levels of 30 iterations, and the body's median scaled to water."""
    density = sitk.Clamp(sitk.Cast(cbct, sitk.sitkFloat32) + 1000, lowerBound=0)
    body = density > 400
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.SetMaximumNumberOfIterations([30] * 4)
    corrector.Execute(sitk.Shrink(density, (4, 4, 2)), sitk.Shrink(body, (4, 4, 2)))
    flat = density / sitk.Exp(corrector.GetLogBiasFieldAsImage(density))
    median = float(np.median(sitk.GetArrayViewFromImage(flat)[sitk.GetArrayViewFromImage(body) > 0]))
    return sitk.Clamp(flat * (1000 / median) - 1000, sitk.sitkInt16)


if __name__ == "__main__":
    sitk.WriteImage(n4(sitk.ReadImage(sys.argv[1])), sys.argv[2])
