"""The reference metrics, computed plainly with scikit-image and numpy."""

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

TISSUES = ("air", "lung", "fat", "soft tissue", "bone")


def scikit_agreement(image, reference, mask):
    """In the precision of the volumes. PSNR and SSIM are SynthRAD2023's."""
    ours, theirs = (np.where(mask, volume.clip(-1024, 3000) + 1024, 0) for volume in (image, reference))
    _, ssim = structural_similarity(theirs, ours, data_range=4024, full=True)
    windowed = np.zeros_like(mask)
    windowed[3:-3, 3:-3, 3:-3] = True
    voxels = [volume[mask] for volume in (image, reference, ours, theirs, ssim, windowed)]
    classes = np.digitize(voxels[1], (-950, -200, -30, 200))
    results = {}
    for name, chosen in {"all": slice(None), **{name: classes == n for n, name in enumerate(TISSUES)}}.items():
        x, y, clipped_x, clipped_y, similarity, counted = (values[chosen] for values in voxels)
        if len(x) > 1:
            lower, median, upper = np.percentile(np.abs(x - y), (25, 50, 75))
            with np.errstate(all="ignore"):
                results[name] = {
                    "me": (x - y).mean(dtype=float),
                    "mae": np.abs(x - y).mean(dtype=float),
                    "median_ae": median,
                    "iqr_ae": upper - lower,
                    "psnr": peak_signal_noise_ratio(clipped_y, clipped_x, data_range=4024),
                    "ssim": similarity[counted].mean(dtype=float),
                    "ncc": np.corrcoef(x, y)[0, 1],
                }
    return results
