import pytest
import torch

from cbct_correction.simulation.fast.anatomy import SourceCT
from cbct_correction.training.data.simulated_slabs import SimulatedSlabs, SlabPlan
from support.scans import small_pair

PLAN = SlabPlan((6.0, 8.0, 8.0), depth=3, reuse=2, twins=True)


@pytest.fixture(scope="module")
def sources():
    return [SourceCT(small_pair()[1], "abdomen", PLAN.voxel_mm)]


def test_a_batch_depends_only_on_the_seed_and_the_step(sources):
    first, second = (SimulatedSlabs(sources, PLAN, 2, seed=0) for _ in range(2))
    batches = [first[step] for step in range(8)]
    torch.testing.assert_close(second[5], batches[5], rtol=0, atol=0)
    assert len({float(batch["scan"].sum()) for batch in batches}) == 8
    for batch in batches:
        assert batch["scan"].isfinite().all()
        assert batch["scan"].shape[-1] % 16 == batch["scan"].shape[-2] % 16 == 0


def test_twins_differ_only_by_their_disease(sources):
    batch = SimulatedSlabs(sources, PLAN, 6, seed=1)[0]
    difference = batch["scan"][:2] - batch["scan"][-2:]
    assert len(batch["scan"]) == 8
    assert difference.any()
    assert not difference[batch["disease"].sum(1, keepdim=True) == 0].any()
