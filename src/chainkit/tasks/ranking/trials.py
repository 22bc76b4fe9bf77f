"""Sample the adapter's training and evaluation trials."""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from chainkit.tasks.ranking.config import DEFAULT_CANDIDATE_COUNT
from chainkit.tasks.ranking.data import AdapterDataset, SubstitutionExample
from chainkit.tasks.ranking.vocabulary import CandidateVocabulary
from chainkit.tasks.sworme.datasets.split import Role

TRAINING_CHOICE_COUNT = 3
SHARED_PREFIX_LENGTH = 4


class AdapterTrial(NamedTuple):
    """A usage and its `choices`: a synonym of its sense at index 0, followed by negatives."""

    example: SubstitutionExample
    choices: list[str]


class TrialSampler:
    """Samples training trials from `dataset`. No held-out word is a target or a choice."""

    def __init__(self, dataset: AdapterDataset) -> None:
        self.examples: list[tuple[SubstitutionExample, list[str]]] = []
        """Each training example, with its synonyms in the training split."""
        self._synonyms_by_pos: dict[str, list[str]] = defaultdict(list)
        self._synonyms_by_word: dict[tuple[str, str], set[str]] = defaultdict(set)
        for example in dataset.examples:
            positives = [word for word in example.synonyms if dataset.roles[word] is Role.TRAIN]
            if positives and dataset.roles.get(example.lemma) is Role.TRAIN:
                self.examples.append((example, positives))
                # Negatives follow the positives' distribution, so frequency is uninformative.
                self._synonyms_by_pos[example.pos] += positives
                self._synonyms_by_word[example.lemma, example.pos].update(positives)

    def sample_trial(self, index: int, rng: random.Random) -> AdapterTrial:
        """Sample a trial for `examples[index]` with `rng`.

        One negative is a synonym of another sense of the target, if there is such a synonym.
        """
        example, positives = self.examples[index]
        excluded = {example.lemma, *positives}
        hard_negatives = sorted(self._synonyms_by_word[example.lemma, example.pos] - excluded)
        choices = [rng.choice(positives), *rng.sample(hard_negatives, min(1, len(hard_negatives)))]
        while len(choices) < TRAINING_CHOICE_COUNT:
            if (word := rng.choice(self._synonyms_by_pos[example.pos])) not in excluded:
                choices.append(word)
        return AdapterTrial(example, choices)


def sample_held_out_trials(
    dataset: AdapterDataset, vocabulary: CandidateVocabulary, role: Role, max_trials: int, seed: int
) -> list[AdapterTrial]:
    """Sample one trial for each of up to `max_trials` words of the split `role`, with `seed`.

    The positive word has extended to the usage's sense from another meta-sense, and does not share
    a prefix with the target. Negatives have the same part of speech and split. Words that have
    extended to other senses come first and, among them, those with the positive word's primary
    meta-sense.
    """
    examples_by_word: dict[tuple[str, str], list[SubstitutionExample]] = defaultdict(list)
    for example in dataset.examples:
        for word in _iter_extended_synonyms(example, vocabulary):
            if dataset.roles[word] is role:
                examples_by_word[word, example.pos].append(example)
    rng, trials = random.Random(seed), []
    for word, pos in rng.sample([*examples_by_word], min(max_trials, len(examples_by_word))):
        entries, example = vocabulary.by_pos[pos], rng.choice(examples_by_word[word, pos])
        synonyms = {example.lemma, *example.synonyms}
        negatives = [
            candidate
            for candidate in entries
            if dataset.roles[candidate] is role and candidate not in synonyms
        ]
        rng.shuffle(negatives)
        negatives.sort(
            key=lambda negative: (
                (negative, pos) not in examples_by_word,
                entries[negative].primary_meta_sense != entries[word].primary_meta_sense,
            )
        )
        trials.append(AdapterTrial(example, [word, *negatives[: DEFAULT_CANDIDATE_COUNT - 1]]))
    return trials


def _iter_extended_synonyms(
    example: SubstitutionExample, vocabulary: CandidateVocabulary
) -> Iterator[str]:
    """Yield the synonyms that have another primary meta-sense and a dissimilar spelling."""
    for word in example.synonyms:
        is_similar_spelling = (
            word[:SHARED_PREFIX_LENGTH] in example.lemma
            or example.lemma[:SHARED_PREFIX_LENGTH] in word
        )
        if (
            vocabulary.by_pos[example.pos][word].primary_meta_sense != example.meta_sense
            and not is_similar_spelling
        ):
            yield word
