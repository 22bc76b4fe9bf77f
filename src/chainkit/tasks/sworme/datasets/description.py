"""Format a dataset's metadata for the CLI and the TUI."""

from chainkit.corpus.usages import POS_NAMES
from chainkit.tasks.sworme.datasets.alternations import PAPER_THRESHOLDS, TABLE_6_ALTERNATIONS
from chainkit.tasks.sworme.datasets.dataset import TAG_SOURCE_LABELS, Dataset, DatasetMetadata
from chainkit.text import format_count, format_list


def format_thresholds(metadata: DatasetMetadata) -> str:
    """Return one line that compares the thresholds in `metadata` with the paper's."""
    thresholds = metadata.thresholds
    matches_paper = (thresholds.min_words, thresholds.min_usages) == (
        PAPER_THRESHOLDS.min_words,
        PAPER_THRESHOLDS.min_usages,
    )
    comparison = (
        "the paper's"
        if matches_paper
        else f"the paper's are {PAPER_THRESHOLDS.min_words} and {PAPER_THRESHOLDS.min_usages}"
    )
    return f"Thresholds: {thresholds} ({comparison}), --max-words {thresholds.max_words}"


def describe_dataset(dataset: Dataset) -> str:
    """Return a multi-line summary of the size, thresholds, corpus and location of `dataset`."""
    metadata = dataset.metadata
    pos_counts = ", ".join(
        format_count(word_count, POS_NAMES[pos])
        for pos, word_count in metadata.words_by_pos.items()
    )
    return "\n".join(
        [
            f"{dataset.name}: {metadata.size_summary}",
            f"Words: {pos_counts}",
            format_thresholds(metadata),
            f"Corpus: {format_list([origin.name for origin in metadata.corpus])}, "
            f"{format_count(metadata.corpus_tokens, 'token')}; "
            f"{TAG_SOURCE_LABELS[metadata.tagged_by]}",
            f"Noun tags: {metadata.noun_tags:,}, of which {metadata.unresolved_tags:,} are not in "
            "WordNet 3.0 and were skipped",
            f"Of the {len(TABLE_6_ALTERNATIONS)} alternations in the paper's Table 6, "
            f"it has {metadata.table_6_count}.",
            f"Directory: {dataset.directory}",
        ]
    )
