import pytest
from prefect import flow

from eval_core.flows import MayNotShip, retraining_check
from tests.support import nights
from tests.support.nights import day


@flow
def training(folder, shift, promoted):
    candidate = folder.write("candidate.parquet", nights.lists(users=300, shift=shift))
    cutoff = str(day(40))
    verdict = retraining_check(
        "new", "mine", config=folder.config, date=cutoff, path=candidate, trained_until=cutoff
    )
    promoted.write_text(verdict.verdict)


def test_a_training_pipeline_promotes_only_a_model_that_may_ship(folder, client):
    nights.write(folder, users=300)
    promoted = folder.path / "promoted"
    with pytest.raises(MayNotShip) as refusal:
        training(folder, -2, promoted)
    assert refusal.value.verdict.verdict == "fail"
    assert not promoted.exists()
    training(folder, 0, promoted)
    assert promoted.read_text() == "pass"
