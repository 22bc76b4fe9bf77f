import pytest
from hypothesis import example, given
from hypothesis import strategies as st

pytest.importorskip("torch", reason="needs the models extra")

from chainkit.tasks.flu.modeling import entailment_stage, pretrained_chaining
from chainkit.tasks.parser.modeling import trainer as parser_trainer
from chainkit.tasks.ranking.modeling import adapter_stage
from chainkit.tasks.sworme.modeling import training_context as sworme_stages
from chainkit.tasks.tagger.modeling import stages as tagger_stages
from chainkit.training.optimization import CONSTANT_SCHEDULE


@pytest.mark.parametrize(
    ("schedule", "compute_expected"),
    [
        (sworme_stages.SCHEDULE, lambda x: min(0.01 + x / 0.06, (1 - x) / (1 - 0.06))),
        (entailment_stage.SCHEDULE, lambda x: min(0.1 + x / 0.1, (1 - x) / (1 - 0.1), 1.0)),
        (parser_trainer.SCHEDULE, lambda x: min(0.1 + x / 0.05, (1 - x) / (1 - 0.05), 1.0)),
        (pretrained_chaining.SCHEDULE, lambda x: min(0.1 + 10 * x, 1.0)),
        (tagger_stages.SCHEDULE, lambda x: min(0.1 + 25 * x, 1 - x)),
        (adapter_stage.SCHEDULE, lambda x: min(0.1 + 20 * x, 1 - x)),
        (CONSTANT_SCHEDULE, lambda x: 1.0),
    ],
)
@given(step_count=st.integers(1, 2000))
@example(step_count=10_000)
def test_compute_factor_is_bit_exact_for_stored_runs(schedule, compute_expected, step_count):
    fractions = [step / step_count for step in range(step_count)]
    assert list(map(schedule.compute_factor, fractions)) == list(map(compute_expected, fractions))
