"""Synthetic corpora and finished runs that need neither a lexicon nor training."""

import random

import msgspec
import numpy as np

from chainkit.runs.events import RunEnded, RunStarted, RunStatus
from chainkit.runs.run import create_run_directory
from chainkit.tasks.sworme.config import KIND, PRESET_CONFIGS, Preset, SwormeRunOptions
from chainkit.tasks.sworme.datasets.dataset import DatasetWord
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.tokenization import (
    SPECIAL_TOKENS,
    USAGE_DTYPE,
    CorpusHeader,
    TokenizedCorpus,
)
from chainkit.tasks.sworme.trials import sample_trials, save_ranking

ALTERNATIONS = ("anm-fod", "anm-hum", "art-fod", "art-lfr")
FILLER_TOKENS = ["[rare]", "the", "old", "saw", "it", "there"]


def create_corpus(
    test_words,
    validation_words=(2,),
    usages_per_side=3,
    format_word=lambda word_id: f"word{word_id}",
):
    """Return a corpus in which each sentence is one partitioned token among random filler tokens.

    `test_words` and `validation_words` give the word count of each of `ALTERNATIONS`. Every third
    word is a verb.
    """
    words, roles = [], []
    for role, sizes in ((Role.TEST, test_words), (Role.VALIDATION, validation_words)):
        for alternation, size in zip(ALTERNATIONS, sizes, strict=False):
            for _ in range(size):
                word_id, pair = len(words), alternation.split("-")
                word, pos = format_word(word_id), "nnv"[word_id % 3]
                words.append(
                    DatasetWord(
                        word_id,
                        word,
                        pos,
                        word,
                        alternation,
                        *pair,
                        usages_per_side,
                        usages_per_side,
                        (),
                    )
                )
                roles.append(role)
    sides = [(word.word_id, code) for word in words for code in word.pair]
    names = [*(f"[T{index}]" for index in range(len(sides))), *FILLER_TOKENS]
    rng, spelling_indices, starts, rows = random.Random(0), [], [0], []
    for token, (word_id, _) in enumerate(sides):
        for _ in range(usages_per_side):
            sentence = rng.choices(range(len(sides) + 1, len(names)), k=rng.randrange(9))
            sentence.insert(position := rng.randint(0, len(sentence)), token)
            rows.append((len(rows), position, position + 1, word_id, token % 2))
            spelling_indices += sentence
            starts.append(len(spelling_indices))
    header = CorpusHeader(
        "synthetic", None, words, roles, sides, [*SPECIAL_TOKENS, *names], names, 0
    )
    return TokenizedCorpus(
        header, np.int32(spelling_indices), np.int32(starts), np.array(rows, USAGE_DTYPE)
    )


def assign_rank(trial, rank):
    """Return `trial` ranked so that its sibling has the 1-based `rank`."""
    return trial.rank_candidates([*range(1, len(trial.negatives) + 1), rank - 0.5])


def append_events(run, *events):
    """Append `events` to the event log of `run`."""
    with run.history.path.open("ab") as file:
        file.writelines(msgspec.json.encode(event) + b"\n" for event in events)


def create_empty_run(project, cell, name=None, checksum="abc", **settings):
    """Create a run for `cell` without a corpus. The keys of `settings` are encoded setting
    names."""
    options = SwormeRunOptions(
        dataset="synthetic",
        dataset_checksum=checksum,
        objective=cell.objective,
        preset=Preset.TINY,
        alpha=cell.alpha,
        hyperparameters=PRESET_CONFIGS[Preset.TINY].apply_overrides(settings),
    )
    return create_run_directory(project, KIND, name, cell.seed, msgspec.to_builtins(options), {})


def mark_finished(run, is_hit=lambda trial: False, corpus=None):
    """Save test trials in `run`, at rank 1 where `is_hit` and otherwise 2, and mark it finished."""
    trials = sample_trials(corpus or create_corpus([4, 4, 4, 4]), Role.TEST, run.config.seed, 2)
    save_ranking(
        run, Role.TEST, [assign_rank(trial, 1 if is_hit(trial) else 2) for trial in trials]
    )
    append_events(run, RunStarted(1, "here"), RunEnded(RunStatus.FINISHED))
    return run
