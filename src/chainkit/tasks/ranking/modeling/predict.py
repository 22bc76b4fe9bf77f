"""Rank substitution candidates for a target word, yielding partial results after each batch."""

from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from typing import Any, Protocol

import msgspec
import torch
from torch import Tensor

from chainkit.errors import UsageError
from chainkit.lexicon.wordnet_morphology import open_morphology
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.run import Run
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED
from chainkit.tasks.ranking.modeling.model import (
    ADAPTER_FILE,
    ENCODER,
    CandidateEncoder,
    compute_normalized_distances,
    merge_adapter,
)
from chainkit.tasks.ranking.modeling.retrieval import CandidateRetriever
from chainkit.tasks.ranking.modeling.run_scorer import RunScorer
from chainkit.tasks.ranking.modeling.target_analysis import TargetAnalyzer
from chainkit.tasks.ranking.queries import (
    ModelRanking,
    RankingQuery,
    RankingResult,
    ResolvedTarget,
    ScoredCandidate,
    validate_query,
)
from chainkit.tasks.ranking.vocabulary import CandidateVocabulary, load_bundled_vocabulary
from chainkit.tasks.sworme.config import KIND
from chainkit.training.distributed import get_device
from chainkit.training.pretrained import Backbone, PretrainedLoader
from chainkit.training.span_encoding import TargetSpan, embed_spans
from chainkit.workspace import Workspace

FIRST_BATCH_SIZE, BATCH_SIZE = 10, 30
"""Candidates per batch. The worker can cancel a query only between two batches."""


class CandidateScorer(Protocol):
    """A model that scores candidates. `label` is the heading shown above its ranking."""

    model_name: str
    label: str

    def can_encode(self, form: str) -> bool:
        """Return whether the model can represent `form` without an unknown token."""

    def compute_distances(
        self, sentence: str, target: ResolvedTarget, forms: Sequence[str]
    ) -> Tensor:
        """Return the distance from `target` of each of `forms` in `sentence`: [len(forms)]."""


class EncoderScorer:
    """A `CandidateScorer` that uses the pretrained encoder `backbone`."""

    def __init__(
        self, model_name: str, label: str, candidate_encoder: CandidateEncoder, backbone: Backbone
    ) -> None:
        self.model_name, self.label = model_name, label
        self._candidate_encoder, self._backbone = candidate_encoder, backbone

    def can_encode(self, form: str) -> bool:
        return self._candidate_encoder.can_encode(form)

    def compute_distances(
        self, sentence: str, target: ResolvedTarget, forms: Sequence[str]
    ) -> Tensor:
        encoded = self._candidate_encoder(TargetSpan(sentence, target.start, target.end), forms)
        return compute_normalized_distances(embed_spans(self._backbone, encoded))


class Ranker:
    """Ranks candidates with the model of the SWORME run `run`.

    If `run` is None, it ranks with the pretrained encoder, with and without the bundled adapter.
    """

    def __init__(self, run: Run | None, progress: ProgressCallback = ignore_progress) -> None:
        if run:
            run.require_kind(KIND)
        run_scorers = [RunScorer(run)] if run else []
        self._analyzer, pretrained_scorers = _load_pretrained_scorers(progress)
        self._scorers: Sequence[CandidateScorer] = run_scorers or pretrained_scorers

    def handle_request(self, request: Any) -> Generator[RankingResult, None, None]:
        """Convert `request`, a decoded worker message, to a `RankingQuery` and rank it."""
        return self.rank_candidates(msgspec.convert(request, RankingQuery))

    def rank_candidates(self, query: RankingQuery) -> Generator[RankingResult, None, None]:
        """Yield the cumulative result for `query` after each model scores each batch.

        The user's candidates are scored first, then the defaults in order of retrieval score.
        """
        query = validate_query(query)
        target, form, nearest_entries, span = self._analyzer.analyze_query(query)
        normalized_target = msgspec.structs.replace(target, start=span.start, end=span.end)
        vocabulary, scorers = self._analyzer.vocabulary, self._scorers
        user_forms = dict(
            vocabulary.resolve_candidate(raw_word, target.pos, form)
            for raw_word in query.user_candidates
        )

        def inflect_candidate(word: str) -> str:
            return user_forms.get(word) or vocabulary.morphology.inflect_lemma(
                word, target.pos, form
            )

        skipped = tuple(
            word for word in user_forms if not scorers[0].can_encode(inflect_candidate(word))
        )
        defaults = vocabulary.select_default_candidates(
            target, nearest_entries, lambda word: scorers[0].can_encode(inflect_candidate(word))
        )
        candidates = [
            word for word in {**user_forms, **dict.fromkeys(defaults)} if word not in skipped
        ]
        if not candidates:
            raise UsageError(
                f"“{scorers[0].model_name}” has no candidate for this target in its vocabulary",
                "Add candidates from its dataset, check the part of speech, or rank without a run.",
            )

        def create_row(word: str, distance: float) -> ScoredCandidate:
            entry = vocabulary.by_pos[target.pos].get(word)
            attested = bool(entry and target.meta_sense in entry.counts)
            primary_meta_sense = entry.primary_meta_sense if entry else None
            return ScoredCandidate(
                word,
                round(distance, 5),
                inflect_candidate(word),
                primary_meta_sense,
                attested,
                word in user_forms,
            )

        rows: list[list[ScoredCandidate]] = [[] for _ in scorers]
        scored_count = 0
        while scored_count < len(candidates):
            batch = candidates[
                scored_count : scored_count + (BATCH_SIZE if scored_count else FIRST_BATCH_SIZE)
            ]
            scored_count += len(batch)
            for scorer, scorer_rows in zip(scorers, rows, strict=True):
                with torch.inference_mode():
                    distances = scorer.compute_distances(
                        span.text, normalized_target, [*map(inflect_candidate, batch)]
                    )
                scorer_rows += map(create_row, batch, distances.tolist())
                scorer_rows.sort(key=lambda row: row.distance)
                columns = [
                    ModelRanking(column_scorer.model_name, column_scorer.label, [*column_rows])
                    for column_scorer, column_rows in zip(scorers, rows, strict=True)
                ]
                yield RankingResult(target, columns, len(candidates), skipped)


@lru_cache(1)
def _load_pretrained_scorers(
    progress: ProgressCallback,
) -> tuple[TargetAnalyzer, list[EncoderScorer]]:
    """Load the analyzer and both encoders.

    The result is cached, because the worker creates a new `Ranker` whenever a run improves.
    """
    candidate_encoder = CandidateEncoder(PretrainedLoader(ENCODER))
    vocabulary = CandidateVocabulary(load_bundled_vocabulary().entries, open_morphology(progress))
    base_model = Backbone(candidate_encoder.pretrained.load_base_model()).to(get_device()).eval()
    adapted_model = merge_adapter(base_model, get_package_data_path(ADAPTER_FILE))
    analyzer = TargetAnalyzer(
        vocabulary,
        CandidateRetriever(candidate_encoder, adapted_model, vocabulary, progress),
        progress,
    )
    analyzer.analyze_query(RankingQuery("A first word.", "word"))  # warm-up for the first query
    return analyzer, [
        EncoderScorer(
            ADAPTER, "MiniLM + chaining adapter (warm start)", candidate_encoder, adapted_model
        ),
        EncoderScorer(PRETRAINED, "MiniLM as pretrained", candidate_encoder, base_model),
    ]


def create_predictor(workspace: Workspace, run: Run | None) -> Callable[[Any], Any]:
    """Return the worker's ranking function: of a SWORME `run`, or of the bundled adapter."""
    return Ranker(run).handle_request
