"""Training, validation and test splits of the FLU benchmarks."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

from chainkit import downloads
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.tasks.flu import figqa, impli
from chainkit.tasks.flu.examples import EntailmentExample, FluSplit, FluTask, find_substitution

VALIDATION_FRACTION = 0.1
MAX_VALIDATION_SIZE = 1000
TRAIN_TO_VALIDATION_RATIO = 6


def load_split(task: FluTask, progress: ProgressCallback = ignore_progress) -> FluSplit:
    """Return the full split of `task`, downloading it if needed. It does not depend on a seed."""
    read_examples = impli.read_examples if task is FluTask.IMPLI else figqa.read_examples
    train_and_validation, test = read_examples(downloads.fetch_dataset(task, progress))
    return FluSplit(*split_train_validation(train_and_validation), test)


def split_train_validation(
    examples: Sequence[EntailmentExample],
) -> tuple[list[EntailmentExample], list[EntailmentExample]]:
    """Split `examples` by group, with `VALIDATION_FRACTION` of the groups for validation."""
    groups = sorted({example.group for example in examples})
    validation_groups = set(
        random.Random(0).sample(groups, round(VALIDATION_FRACTION * len(groups)))
    )
    return (
        [example for example in examples if example.group not in validation_groups],
        [example for example in examples if example.group in validation_groups],
    )


def subsample_split(split: FluSplit, size: int | None, seed: int) -> FluSplit:
    """Reduce `split` to at most `size` training examples, sampled with `seed`, and a proportional
    validation set. The test set is unchanged.
    """
    size = min(size or len(split.train), len(split.train))
    validation_size = min(MAX_VALIDATION_SIZE, max(2, size // TRAIN_TO_VALIDATION_RATIO))
    return FluSplit(
        _sample_examples(split.train, size, seed),
        _sample_examples(split.validation, validation_size, 0),
        split.test,
    )


def _sample_examples(
    examples: list[EntailmentExample], size: int, seed: int
) -> list[EntailmentExample]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    if examples[0].alternative_hypothesis is not None:  # opposite phrases stay together
        group_order = {example.group: index for index, example in enumerate(shuffled)}
        return sorted(shuffled, key=lambda example: group_order[example.group])[:size]
    # A few idioms dominate IMPLI, so sample round-robin by label, and by paraphrase within a label.
    by_label = [
        _interleave_by_key(
            [e for e in shuffled if e.entailed is label], lambda e: find_substitution(e)[1]
        )
        for label in (True, False)
    ]
    return [example for label_pair in zip_longest(*by_label) for example in label_pair if example][
        :size
    ]


def _interleave_by_key(
    examples: list[EntailmentExample], get_key: Callable[[EntailmentExample], Hashable]
) -> list[EntailmentExample]:
    """Order `examples` round-robin: the first of each key, then the second of each, and so on."""
    key_counts: Counter[Hashable] = Counter()

    def count_occurrence(example: EntailmentExample) -> int:
        key_counts[key := get_key(example)] += 1
        return key_counts[key]

    return sorted(examples, key=count_occurrence)
