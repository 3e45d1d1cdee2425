"""Options of recalculating the dose."""

from dataclasses import dataclass

from cbct_correction.options import Options, option


@dataclass(frozen=True)
class DoseOptions(Options):
    plan: str = option("", "The label or SOP Instance UID of the plan, if the export holds several.")
    targets: str = option(
        "rigid",
        "How targets reach today's anatomy: moved as a whole, deformed like organs, or fixed to the isocentre.",
        choices=("rigid", "deform", "fixed"),
    )
    grid_mm: float = option(4.0, "Voxel size of the dose calculation.", limits=(2, 10))
    arc_step_degrees: float = option(10.0, "Width of the sectors in which arcs are calculated.", limits=(2, 45))
    gamma_percent: float = option(2.0, "Gamma's dose criterion, of the highest planned dose.", limits=(0.5, 20))
    gamma_mm: float = option(2.0, "Gamma's distance criterion.", limits=(0.5, 20))


@dataclass(frozen=True)
class ActionLevels(Options):
    """Changes from the plan that call for a look. Our defaults, not a standard."""

    target_mean_percent: float = option(3.0, "Change of a target's mean dose, of either sign.", limits=(0, 100))
    target_d95_percent: float = option(5.0, "Fall of a target's D95.", limits=(0, 100))
    target_d2_percent: float = option(5.0, "Rise of a target's D2.", limits=(0, 100))
    organ_mean_percent: float = option(5.0, "Rise of an organ's mean, against the target's mean.", limits=(0, 100))
    organ_d2_percent: float = option(5.0, "Rise of an organ's D2, against the target's mean.", limits=(0, 100))
    min_gamma_percent: float = option(90.0, "Lowest gamma pass rate.", limits=(0, 100))
    body_volume_percent: float = option(5.0, "Change of the body's volume, of either sign.", limits=(0, 100))
    depth_mm: float = option(5.0, "Change of a beam's water-equivalent depth, of either sign.", limits=(0, 500))
