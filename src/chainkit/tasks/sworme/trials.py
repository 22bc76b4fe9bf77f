"""Sample, rank and store substitution trials (SWORME paper, §5.1).

A trial is a sentence with one partitioned token, the target. Exactly one candidate, the sibling, is
the same word in its other meta-sense.
"""

import random
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from chainkit.errors import ChainkitError
from chainkit.runs.run import Run
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.tokenization import TokenizedCorpus

MAX_CANDIDATES = 100
MAX_TOKENS_FOR_TWO_TRIALS = 1500
"""By default each token has two trials, or one if its split has more tokens than this."""
_DISTANCE_DECIMALS = 5
_DETOKENIZATION_PATTERN = re.compile(
    r" (?=[.,;:!?%)'’])|(?<=[(`$]) |(?<=['’]) (?=(?:[stdm]|re|ve|ll)\b)"
)


class PartitionedToken(Struct, frozen=True, gc=False, array_like=True):
    """A held-out word in one of its two meta-senses. Fields are stored by position."""

    token_id: int
    """The id in the run's vocabulary."""
    word_id: int
    word: str
    pos: str
    meta_sense: str
    alternation: str

    def __str__(self) -> str:
        return f"{self.word}·{self.meta_sense}"


class TrialUsage(Struct, frozen=True, gc=False, array_like=True):
    """A trial's sentence, formatted for display. Fields are stored by position."""

    index: int
    """The usage's index in the dataset, which identifies a trial across runs on that dataset."""
    text: str
    """The model's input sentence, with other partitioned tokens written as `word·code`."""
    start: int
    end: int
    """The target is `text[start:end]`."""


class SubstitutionTrial(Struct, frozen=True, gc=False):
    """A usage of `target`, with the correct substitute `sibling` and the incorrect `negatives`."""

    usage: TrialUsage
    target: PartitionedToken
    sibling: PartitionedToken
    negatives: Sequence[PartitionedToken]

    @property
    def candidates(self) -> list[PartitionedToken]:
        """The negatives, followed by the sibling."""
        return [*self.negatives, self.sibling]

    def rank_candidates(self, distances: Sequence[float]) -> "RankedTrial":
        """Sort `candidates` by `distances`. The sort is stable, so the sibling loses ties."""
        candidates = self.candidates
        order = sorted(range(len(candidates)), key=distances.__getitem__)
        return RankedTrial(
            self.usage,
            self.target,
            [candidates[index] for index in order],
            [distances[index] for index in order],
            order.index(len(self.negatives)) + 1,
        )


class RankedTrial(Struct, frozen=True, gc=False):
    """A trial whose candidates a model has ranked."""

    usage: TrialUsage
    target: PartitionedToken
    candidates: Sequence[PartitionedToken]
    """In ascending order of distance."""
    distances: Sequence[float]
    rank: int
    """The sibling's 1-based rank."""
    rank_before: int | None = None
    """The sibling's rank at the run's previous evaluation, if there was one."""

    @property
    def sibling(self) -> PartitionedToken:
        return self.candidates[self.rank - 1]


class TrialRanking(Struct, frozen=True):
    """The ranked trials of one evaluation on the split `role`."""

    role: Role
    trials: Sequence[RankedTrial]


def list_held_out_tokens(corpus: TokenizedCorpus, role: Role) -> list[PartitionedToken]:
    """Return the partitioned tokens of the split `role`. Siblings are at indices 2i and 2i + 1."""
    token_ids = corpus.side_token_ids
    return [
        PartitionedToken(
            token_ids[word.word_id, code], word.word_id, word.word, word.pos, code, word.alternation
        )
        for word in corpus.get_words(role)
        for code in word.pair
    ]


def sample_trials(
    corpus: TokenizedCorpus, role: Role, seed: int, trials_per_token: int | None
) -> list[SubstitutionTrial]:
    """Sample up to `trials_per_token` trials for each partitioned token of the split `role`.

    For a given `seed`, a larger `trials_per_token` gives a superset of the trials. If it is None,
    `MAX_TOKENS_FOR_TWO_TRIALS` sets it. The split must have at least two words.
    """
    tokens, usages = list_held_out_tokens(corpus, role), corpus.group_usage_indices(role)
    negative_sampler, formatter = _NegativeSampler(tokens), _UsageFormatter(corpus)
    trials_per_token = trials_per_token or (1 if len(tokens) > MAX_TOKENS_FOR_TWO_TRIALS else 2)
    trials = []
    for index, target in enumerate(tokens):
        usage_indices = usages[target.word_id, target.meta_sense].tolist()
        rng = random.Random(f"trials {seed} {target.word_id} {target.meta_sense}")
        rng.shuffle(usage_indices)
        trials += [
            SubstitutionTrial(
                formatter.format_usage(usage_index),
                target,
                tokens[index ^ 1],
                negative_sampler.sample_negatives(target, rng),
            )
            for usage_index in usage_indices[:trials_per_token]
        ]
    return trials


class _UsageFormatter:
    """Detokenizes the sentences of `corpus` for display."""

    def __init__(self, corpus: TokenizedCorpus) -> None:
        self._corpus = corpus
        self._display_names = {
            corpus.header.vocabulary[token.token_id]: str(token)
            for role in (Role.VALIDATION, Role.TEST)
            for token in list_held_out_tokens(corpus, role)
        }

    def format_usage(self, usage_index: int) -> TrialUsage:
        sentence, position, _, word_id, _ = self._corpus.usages[usage_index].item()
        tokens = [
            self._display_names.get(token, token)
            for token in self._corpus.get_sentence_tokens(sentence)
        ]
        tokens[position] = "\n"
        prefix, suffix = _DETOKENIZATION_PATTERN.sub("", " ".join(tokens)).split("\n")
        word = self._corpus.header.words[word_id].word
        return TrialUsage(usage_index, prefix + word + suffix, len(prefix), len(prefix) + len(word))


class _NegativeSampler:
    """Samples negatives from the target's alternation first, then from other alternations."""

    def __init__(self, tokens: Sequence[PartitionedToken]) -> None:
        self._same_alternation: dict[str, list[PartitionedToken]] = {}
        for token in tokens:
            self._same_alternation.setdefault(token.alternation, []).append(token)
        self._other_alternations = {
            alternation: [token for token in tokens if token.alternation != alternation]
            for alternation in self._same_alternation
        }

    def sample_negatives(
        self, target: PartitionedToken, rng: random.Random
    ) -> list[PartitionedToken]:
        same_alternation = [
            token
            for token in self._same_alternation[target.alternation]
            if token.word_id != target.word_id
        ]
        negatives: list[PartitionedToken] = []
        for pool in (same_alternation, self._other_alternations[target.alternation]):
            negatives += rng.sample(pool, min(len(pool), MAX_CANDIDATES - 1 - len(negatives)))
        return negatives


class _SavedTrial(Struct, gc=False):
    usage: TrialUsage
    target: int
    candidates: list[int]
    distances: Sequence[float]
    rank: int
    rank_before: int | None


class _SavedRanking(Struct):
    tokens: list[PartitionedToken]
    trials: list[_SavedTrial]

    def __post_init__(self) -> None:
        if not self.trials or not all(
            0 < trial.rank <= len(trial.candidates) == len(trial.distances)
            and max(trial.target, *trial.candidates) < len(self.tokens)
            for trial in self.trials
        ):
            raise ValueError("its trials are missing or inconsistent")


def get_ranking_path(run: Run, role: Role) -> Path:
    """Return the file that holds the ranked trials of `run` for the split `role`.

    The validation file is replaced at each evaluation. The test file is written when the run ends.
    """
    return run.directory / "trials" / f"{role}.json"


def save_ranking(run: Run, role: Role, trials: Iterable[RankedTrial]) -> None:
    """Save `trials` in `run`. Validation trials also record their previous rank."""
    previous_ranks: dict[TrialUsage, int] = {}
    with suppress(ChainkitError):  # a corrupt file must not stop training
        if role is Role.VALIDATION and (previous := _read_saved_ranking(run, role)):
            previous_ranks = {trial.usage: trial.rank for trial in previous.trials}
    token_indices: dict[PartitionedToken, int] = {}
    rows = [
        _SavedTrial(
            trial.usage,
            token_indices.setdefault(trial.target, len(token_indices)),
            [token_indices.setdefault(token, len(token_indices)) for token in trial.candidates],
            [round(distance, _DISTANCE_DECIMALS) for distance in trial.distances],
            trial.rank,
            previous_ranks.get(trial.usage),
        )
        for trial in trials
    ]
    write_bytes(
        get_ranking_path(run, role), msgspec.json.encode(_SavedRanking(list(token_indices), rows))
    )


def read_ranking(run: Run, role: Role) -> TrialRanking | None:
    """Return the trials that `run` saved for the split `role`, or None if it has saved none."""
    if (saved := _read_saved_ranking(run, role)) is None:
        return None
    get_token = saved.tokens.__getitem__
    trials = [
        RankedTrial(
            trial.usage,
            get_token(trial.target),
            list(map(get_token, trial.candidates)),
            trial.distances,
            trial.rank,
            trial.rank_before,
        )
        for trial in saved.trials
    ]
    return TrialRanking(role, trials)


def _read_saved_ranking(run: Run, role: Role) -> _SavedRanking | None:
    path = get_ranking_path(run, role)
    try:
        return msgspec.json.decode(read_bytes(path), type=_SavedRanking) if path.exists() else None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ChainkitError(
            f"Cannot read {path}", f"It is damaged: {error}. Delete it; it holds no model weights."
        ) from error
