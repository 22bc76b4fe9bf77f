from hypothesis import given
from hypothesis import strategies as st

from chainkit.training.batching import batch_by_length

TEXTS = ["ccc", "a", "bb", "d", "eeee", "f"]


def test_batch_by_length_is_stable_for_equal_lengths():
    assert list(batch_by_length(TEXTS, len, 4)) == [["a", "d", "f", "bb"], ["ccc", "eeee"]]


def test_batch_by_length_does_not_mix_buckets():
    batches = batch_by_length(TEXTS, len, 2, get_bucket=lambda length: length // 2)
    assert list(batches) == [["a", "d"], ["f"], ["bb", "ccc"], ["eeee"]]


@given(st.lists(st.integers(1, 50)), st.integers(1, 100))
def test_batch_by_length_fills_token_budget_when_descending(lengths, max_tokens):
    batches = list(batch_by_length(lengths, int, lambda n: max_tokens // n, descending=True))
    assert [length for batch in batches for length in batch] == sorted(lengths, reverse=True)
    assert all(len(batch) == 1 or len(batch) * max(batch) <= max_tokens for batch in batches)
    assert all((len(batch) + 1) * max(batch) > max_tokens for batch in batches[:-1])
