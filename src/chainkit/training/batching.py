"""Batches of sequences of similar length, which need little padding."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby


def batch_by_length[Item](
    items: Iterable[Item],
    get_length: Callable[[Item], int],
    batch_size: int | Callable[[int], int],
    *,
    get_bucket: Callable[[int], int] = lambda length: 0,
    descending: bool = False,
) -> Iterator[list[Item]]:
    """Sort `items` by length and yield them in batches. Items of equal length keep their order.

    Args:
        items: The sequences, or their indices.
        get_length: Returns an item's length.
        batch_size: The maximum item count of a batch, or a function that computes it from the
            length of the batch's first item. A batch has at least one item.
        get_bucket: Maps a length to a bucket. No batch has items of two buckets.
        descending: Whether the longest item comes first.
    """
    ordered = sorted(items, key=get_length, reverse=descending)
    for _, group in groupby(ordered, lambda item: get_bucket(get_length(item))):
        bucket, start = list(group), 0
        while start < len(bucket):
            size = batch_size(get_length(bucket[start])) if callable(batch_size) else batch_size
            end = start + max(1, size)
            yield bucket[start:end]
            start = end
