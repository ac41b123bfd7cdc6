"""One seeded fault of each kind in an agent. tests/bench/faults.py runs many."""

import pytest
from agent_faults import busy_service, run_fault
from compaction_faults import KINDS
from stores import new_store, seaweed  # noqa: F401


@pytest.mark.parametrize("kind, fault", KINDS)
def test_seeded_faults_lose_and_double_nothing(kind, fault, seaweed, tmp_path):
    with new_store(kind, seaweed, tmp_path / "store") as store, busy_service(tmp_path) as pid:
        if kind == "s3":
            store.use_expiring_role(KINDS.index((kind, fault)), tmp_path)
        outcome = run_fault(store, fault, KINDS.index((kind, fault)), pid, tmp_path)
    assert outcome.samples and (outcome.lost, outcome.doubled) == (0, 0)
