"""A synthetic dataset with learnable alternations, and helpers that train runs on it."""

import random

from chainkit.corpus.jsonl_writer import write_jsonl_rows
from chainkit.corpus.readers.lines import compute_checksum
from chainkit.formats.release import dump_json
from chainkit.runs.events import RunStatus
from chainkit.runs.lifecycle import execute_run
from chainkit.tasks.sworme.config import Objective, Preset
from chainkit.tasks.sworme.data import create_run
from chainkit.tasks.sworme.datasets import dataset as layout
from chainkit.tasks.sworme.datasets.alternations import PAPER_THRESHOLDS
from chainkit.tasks.sworme.datasets.dataset import (
    Alternation,
    Dataset,
    DatasetMetadata,
    DatasetWord,
    UsageRecord,
    get_datasets_directory,
)

PAIRS = (("anm", "fod"), ("art", "com"))
FAST_SETTINGS = {
    "layers": 1,
    "width": 32,
    "max_tokens": 16,
    "mlm_epochs": 1,
    "mlm_passes": 1,
    "analogical_epochs": 1,
    "associative_epochs": 1,
    "full_epochs": 1,
    "chaining_passes": 1,
    "chaining_batch": 2,
    "pooling_epochs": 1,
    "pooling_steps": 4,
    "pooling_batch": 32,
    "substitution_epochs": 1,
    "substitution_steps": 3,
}


def make_word_name(stem, number):
    """Return `stem` followed by `number` written in letters, so that the word is alphabetic."""
    return stem + "".join("abcdefghij"[int(digit)] for digit in str(number))


def create_synthetic_dataset(
    workspace, name="synthetic", word_count=40, usages_per_side=3, has_shared_cues=True, seed=0
):
    """Write a dataset whose sentences have the form `the CUE WORD CUE SIDE … .`.

    Some sentences also mention another word, untagged and inflected. If `has_shared_cues`, a word
    has the same cues in both meta-senses; otherwise cues are sampled for each sentence.
    """
    rng, dataset_words, usage_records = random.Random(seed), [], []
    for word_id in range(word_count):
        word, pair = make_word_name("word", word_id), PAIRS[word_id % 2]
        spellings = word, f"{word}s"
        dataset_words.append(
            DatasetWord(
                word_id,
                word,
                "n",
                word,
                "-".join(pair),
                *pair,
                usages_per_side,
                usages_per_side,
                spellings,
            )
        )
    sides = [(member, code) for member in dataset_words for code in member.pair] * usages_per_side
    rng.shuffle(sides)
    for sentence, (member, code) in enumerate(sides):
        left, right = divmod(member.word_id if has_shared_cues else rng.randrange(word_count), 12)
        form, prefix = rng.choice(member.spellings), f"the {make_word_name('left', left)} "
        extra_mention = f" and {rng.choice(dataset_words).word.title()}s" * (rng.random() < 0.2)
        side_cue = make_word_name(code, rng.randrange(3))
        text = f"{prefix}{form} {make_word_name('right', right)} {side_cue}{extra_mention} ."
        span = len(prefix), len(prefix) + len(form)
        usage_records.append(
            UsageRecord(
                sentence, None, member.word_id, member.word, "n", code, *span, *span, "", None, text
            )
        )
    alternations = [
        Alternation("-".join(pair), *pair, word_count // 2, word_count * usages_per_side)
        for pair in PAIRS
    ]

    directory = get_datasets_directory(workspace.project) / name
    directory.mkdir(parents=True, exist_ok=True)
    files = {
        layout.ALTERNATIONS_FILE: alternations,
        layout.WORDS_FILE: dataset_words,
        layout.USAGES_FILE: usage_records,
    }
    for file_name, rows in files.items():
        write_jsonl_rows(directory / file_name, rows)
    metadata = DatasetMetadata(
        alternation_count=len(PAIRS),
        word_count=word_count,
        usage_count=len(sides),
        sentence_count=len(sides),
        words_by_pos={"n": word_count},
        table_6_count=0,
        thresholds=PAPER_THRESHOLDS,
        min_confidence=0,
        tagged_by="unstated",
        taggers=[],
        corpus=[],
        corpus_tokens=0,
        noun_tags=len(sides),
        unresolved_tags=0,
        parser=None,
        created="",
        checksums={file_name: compute_checksum(directory / file_name) for file_name in files},
    )
    (directory / layout.METADATA_FILE).write_bytes(dump_json(metadata))
    return Dataset(directory)


def create_test_run(workspace, objective, name=None, alpha=0.6, seed=0, **settings):
    """Create a run on the synthetic dataset. The keys of `settings` are encoded setting names."""
    return create_run(
        workspace,
        "synthetic",
        Objective(objective),
        Preset.TINY,
        alpha,
        seed,
        name,
        FAST_SETTINGS | settings,
    )


def train_to_completion(run):
    """Train `run` in this process, assert that it finished, and return it."""
    final_event = execute_run(run)
    assert final_event.status is RunStatus.FINISHED, "\n".join(run.read_log_tail())
    run.get_status()
    return run
