"""Our deformable registration beside SimpleITK's and elastix's: `make benchmark-registration`.

elastix is measured if the package itk-elastix is installed.
"""

import argparse
import time
from functools import partial
from importlib.metadata import distributions

import numpy as np
import SimpleITK as sitk
from pydicom.uid import RTStructureSetStorage
from scipy import ndimage

from cbct_correction import read_volume
from cbct_correction.correction.guide import Guide
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.datasets.manifest import list_subjects
from cbct_correction.dose.contours import carry_contours
from cbct_correction.image.field_of_view.masks import scanned_interior
from cbct_correction.image.grid import bounding_box, resample
from cbct_correction.image.masks import SKIN_HU, body_mask
from cbct_correction.image.resampling import regridded
from cbct_correction.image.scan import Scan
from cbct_correction.io.dicom.objects import read_objects
from cbct_correction.io.dicom.rtstruct import read_structures
from cbct_correction.models.model import load_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.registration.coarse_pair import shrunk
from cbct_correction.registration.deformable import SUPPLE, register_deformable
from cbct_correction.registration.deformation import Deformation
from support.shared_data import shared_data

MEAN_SHIFT_MM, SMOOTHNESS_MM, LENGTH_MM, NOISE_HU = 10, 50, 160, 20
ORGANS = ("Stomach", "Bowel")
PEER_VOXEL_MM = 3.0
"""The peers get coarse voxels too, or they would only be slower."""


def known_pair(ct, seed, mean_mm=MEAN_SHIFT_MM):
    """The CT's middle, deformed at random, with noise and 6% of cupping; the deformation; and landmarks in the body."""
    rng, half = np.random.default_rng(seed), round(LENGTH_MM / 2 / ct.grid.spacing_mm[0])
    middle = round(ndimage.center_of_mass(ct.hu[:, ::4, ::4] > SKIN_HU)[0])
    grid = ct.grid.cropped(np.s_[max(middle - half, 0) : middle + half, :, :])
    nodes = regridded(grid, 10.0, 3 * SMOOTHNESS_MM)
    shifts = ndimage.gaussian_filter(rng.normal(size=(3, *nodes.shape)), (0, *[SMOOTHNESS_MM / 10] * 3))
    inside = np.argwhere(body_mask(ct.on(grid) > SKIN_HU, grid.spacing_mm))
    size_mm = np.linalg.norm(Deformation(nodes, shifts).at(grid.positions(rng.choice(inside, 2000))), axis=1).mean()
    truth = Deformation(nodes, (shifts * mean_mm / size_mm).astype(np.float32))
    places = truth.indices(grid, ct.grid)
    hu = ndimage.map_coordinates(ct.hu.astype(np.float32), places, order=1, mode="nearest")
    seen = (places[0] >= 0) & (places[0] <= len(ct.hu) - 1)
    landmarks = grid.positions(rng.choice(np.argwhere(body_mask(hu > SKIN_HU, grid.spacing_mm) & seen), 2000))
    radius_mm = np.hypot(*((np.indices(grid.shape[1:]).T - inside.mean(0)[1:]) * grid.spacing_mm[1:]).T)
    hu = (hu + 1000) * (0.97 + 0.06 * (radius_mm / 170) ** 2) - 1000 + rng.normal(0, NOISE_HU, hu.shape)
    return Scan(hu.round().clip(-1000).astype(np.int16), grid), truth, landmarks


def no_registration(scan, ct, known):
    return Deformation.none(regridded(scan.grid, 1e3, 1e3))


def peer_images(scan, ct, known):
    box = bounding_box(known & (scan.hu > SKIN_HU), margin=10)
    fixed = shrunk(scan.cropped(box), PEER_VOXEL_MM, PEER_VOXEL_MM / 2)
    moving = shrunk(ct.around(fixed.grid.corners(), 30), PEER_VOXEL_MM, PEER_VOXEL_MM / 2)
    return fixed, moving, resample(known, scan.grid, fixed.grid)


def from_field(grid, field):
    return Deformation(grid, np.moveaxis(np.asarray(field, np.float32), -1, 0))


def sitk_demons(scan, ct, known):
    fixed, moving, mask = peer_images(scan, ct, known)
    seen = np.nan_to_num(moving.on(fixed.grid), nan=-1000)
    images = fixed.grid.image(np.where(mask, fixed.hu, seen)), fixed.grid.image(seen)  # Demons take no mask.
    field = sitk.Image([1, 1, 1], sitk.sitkVectorFloat64)
    for shrink, steps in ((4, 60), (2, 40), (1, 20)):
        own, other = (sitk.BinShrink(image, [shrink] * 3) for image in images)
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(steps)
        demons.SetStandardDeviations(2.0)
        field = demons.Execute(own, other, sitk.Resample(field, own, useNearestNeighborExtrapolator=True))
    return from_field(fixed.grid, sitk.GetArrayFromImage(field))


def sitk_bspline(scan, ct, known):
    fixed, moving, mask = peer_images(scan, ct, known)
    own, method = fixed.grid.image(fixed.hu), sitk.ImageRegistrationMethod()
    cells = [max(1, round(size * PEER_VOXEL_MM / 80)) for size in own.GetSize()]
    method.SetInitialTransformAsBSpline(sitk.BSplineTransformInitializer(own, cells), False, [1, 2])
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricFixedMask(fixed.grid.image(mask.astype(np.uint8)))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.2, 0.05], 1)
    method.SetOptimizerAsLBFGS2(numberOfIterations=30)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([4, 0])
    method.SetInterpolator(sitk.sitkLinear)
    found, sampler = method.Execute(own, moving.grid.image(moving.hu)), sitk.TransformToDisplacementFieldFilter()
    nodes = regridded(fixed.grid, 2 * PEER_VOXEL_MM, -PEER_VOXEL_MM)
    sampler.SetReferenceImage(nodes.image(np.zeros(nodes.shape, np.uint8)))
    return from_field(nodes, sitk.GetArrayFromImage(sampler.Execute(found)))


def elastix(scan, ct, known, steps=256):
    import itk

    def as_itk(values, grid):
        image = itk.image_from_array(np.ascontiguousarray(values))
        image.SetSpacing(grid.spacing_mm[::-1].tolist())
        image.SetOrigin(grid.to_world[:3, 3].tolist())
        image.SetDirection(itk.matrix_from_array(grid.to_world[:3, :3] / grid.spacing_mm[::-1]))
        return image

    fixed, moving, mask = peer_images(scan, ct, known)
    settings = itk.ParameterObject.New()
    settings.AddParameterMap(settings.GetDefaultParameterMap("bspline", 3, 30.0))
    for name, value in {"MaximumNumberOfIterations": str(steps), "WriteResultImage": "false"}.items():
        settings.SetParameter(name, value)
    settings.SetParameter("ImageSampler", "RandomSparseMask")
    own = as_itk(fixed.hu, fixed.grid)
    method = itk.ElastixRegistrationMethod.New(own, as_itk(moving.hu, moving.grid), parameter_object=settings)
    method.SetFixedMask(as_itk(mask.astype(np.uint8), fixed.grid))
    method.Update()
    nodes = regridded(fixed.grid, 2 * PEER_VOXEL_MM, -PEER_VOXEL_MM)
    field = itk.transform_to_displacement_field_filter(
        method.ConvertToItkTransform(method.GetCombinationTransform()),
        reference_image=as_itk(np.zeros(nodes.shape, np.float32), nodes),
        use_reference_image=True,
    )
    return from_field(nodes, itk.array_from_image(field))


METHODS = {
    "none": no_registration,
    "ours": partial(register_deformable, bending=SUPPLE),
    "ours-stiff": register_deformable,
    "demons": sitk_demons,
    "b-spline": sitk_bspline,
    "elastix": elastix,
    "elastix-short": partial(elastix, steps=64),
}


def timed(method, *pair):
    start = time.process_time()
    return method(*pair), time.process_time() - start


def simulated(methods):
    results = {name: [] for name in methods}
    for seed, subject in enumerate(list_subjects(shared_data("ct"), "test"), 100):
        ct = Scan.cleaned(read_volume(subject.path).image, compact=True)
        scan, truth, landmarks = known_pair(ct, seed)
        for name, method in methods.items():
            found, seconds = timed(method, scan, ct, np.ones(scan.hu.shape, bool))
            errors = np.linalg.norm(found.at(landmarks) - truth.at(landmarks), axis=1)
            results[name].append((errors.mean(), np.percentile(errors, 95), found.least_jacobian(), seconds))
            print(subject.path.stem, name, np.round(results[name][-1], 2), flush=True)
    for name, rows in results.items():
        means, tails, jacobians, seconds = np.transpose(rows)
        print(
            f"{name}: mean {means.mean():.2f} mm (worst CT {means.max():.2f}), 95th percentile {tails.mean():.1f} mm, "
            f"least Jacobian {jacobians.min():.2f}, {seconds.mean():.1f} s of CPU"
        )


def real(methods):
    """Dice inside the scan, against the contours that were drawn on it. All start from the treated position."""
    paths = [shared_data(f"real/abdomen-{kind}.zip") for kind in ("cbct", "ct")]
    cbct, planning = (read_volume(path).image for path in paths)
    drawn, planned = (read_structures(*read_objects(path, RTStructureSetStorage), 3.0).structures for path in paths)
    drawn, planned = ([next(s for s in group if s.name.startswith(o)) for o in ORGANS] for group in (drawn, planned))
    done = run_correction(cbct, load_model(DEFAULT_MODEL), CorrectionOptions(), guide=Guide(planning))
    scan, ct = Scan.of(done.image), Scan.of(planning)
    known = scanned_interior(Scan.of(cbct).hu, scan.grid.spacing_mm)
    grid = scan.grid.cropped(box := bounding_box(known))

    def dice(masks):
        pairs = ((mask & known[box], truth.mask(grid) & known[box]) for mask, truth in zip(masks, drawn, strict=True))
        return [round(float(2 * (a & b).sum() / (a.sum() + b.sum())), 3) for a, b in pairs]

    print("Dice of", *ORGANS)
    for name, method in methods.items():
        found, seconds = timed(method, scan, ct, known)
        places = found.indices(grid, ct.grid)
        masks = (ndimage.map_coordinates(organ.mask(ct.grid), places, order=0) for organ in planned)
        print(name, dice(masks), f"least Jacobian {found.least_jacobian():.2f}, {seconds:.1f} s of CPU", flush=True)
    carried = carry_contours(planned, ct, scan, known)
    print("as dose carries them", dice(one.structure.mask(grid) for one in carried), [one.how for one in carried])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"of {', '.join(METHODS)}")
    methods = {name: METHODS[name] for name in parser.parse_args().methods or METHODS}
    if not any(distributions(name="itk-elastix")):
        methods = {name: method for name, method in methods.items() if "elastix" not in name}
    elif any("elastix" in name for name in methods):
        import itk

        # ITK loads its parts on first use, which must not be timed.
        print("Loaded", itk.ElastixRegistrationMethod, itk.TransformToDisplacementFieldFilter)
    simulated(methods)
    real(methods)


if __name__ == "__main__":
    main()
