"""The training entry point for runs of the kind `adapter`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from chainkit.formats.release import dump_json
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.project.outputs import check_overwrite_allowed
from chainkit.runs.events import MessageLogged, ResultReported, RunEvent
from chainkit.runs.run import Run
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.storage.transactions import replace_files
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED, AdapterRunOptions
from chainkit.tasks.ranking.data import load_adapter_dataset
from chainkit.tasks.ranking.evaluation import SCORES_FILE, build_report, compare_encoders
from chainkit.tasks.ranking.modeling.adapter_stage import (
    AdapterTask,
    encode_substitutions,
    scale_adapter,
)
from chainkit.tasks.ranking.modeling.model import (
    ADAPTER_FILE,
    ENCODER,
    CandidateEncoder,
    compute_normalized_distances,
    merge_adapter,
    serialize_adapter,
)
from chainkit.tasks.ranking.trials import AdapterTrial, TrialSampler, sample_held_out_trials
from chainkit.tasks.ranking.vocabulary import VOCABULARY_FILE, CandidateVocabulary
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.training.distributed import get_device
from chainkit.training.pretrained import Backbone, PretrainedLoader
from chainkit.training.span_encoding import embed_spans
from chainkit.training.trainer import fit

MAX_TRIAL_COUNTS = {Role.VALIDATION: 40, Role.TEST: 1000}


def train_model(run: Run, progress: ProgressCallback) -> Iterator[RunEvent]:
    """Train the adapter of `run`, evaluate it on the test words, and yield the run's events.

    The adapter and vocabulary are also copied to the run's `export_directory`, if it has one.
    """
    dataset = load_adapter_dataset(run)
    vocabulary = CandidateVocabulary.from_bytes(run.read_data(VOCABULARY_FILE))
    validation_trials, test_trials = (
        sample_held_out_trials(dataset, vocabulary, role, max_trials, run.config.seed)
        for role, max_trials in MAX_TRIAL_COUNTS.items()
    )
    candidate_encoder = CandidateEncoder(PretrainedLoader(ENCODER))

    def validate_model(model: Backbone) -> dict[str, float]:
        ranks = torch.tensor(
            compute_ranks(candidate_encoder, model, validation_trials, ignore_progress)
        )
        return {"precision": (ranks == 1).float().mean().item(), "mrr": (1 / ranks).mean().item()}

    yield MessageLogged(f"Warm start from the pretrained encoder {ENCODER}")
    trained_model = yield from fit(
        run, AdapterTask(candidate_encoder, TrialSampler(dataset), validate_model)
    )
    write_bytes(run.directory / ADAPTER_FILE, serialize_adapter(scale_adapter(trained_model)))

    # Evaluate the saved float16 weights, loaded in the same way as in `sworme rank`.
    base_model = Backbone(candidate_encoder.pretrained.load_base_model()).to(get_device()).eval()
    models = {
        PRETRAINED: base_model,
        ADAPTER: merge_adapter(base_model, run.directory / ADAPTER_FILE),
    }
    ranks = {
        name: compute_ranks(candidate_encoder, model, test_trials, progress)
        for name, model in models.items()
    }
    write_bytes(run.directory / SCORES_FILE, dump_json(build_report(test_trials, ranks)))
    yield MessageLogged(f"Test metrics and confidence intervals: {run.directory / SCORES_FILE}")
    if export_directory := run.load_options(AdapterRunOptions).export_directory:
        with replace_files(Path(export_directory), check_overwrite_allowed) as staging_directory:
            write_bytes(staging_directory / ADAPTER_FILE, read_bytes(run.directory / ADAPTER_FILE))
            write_bytes(staging_directory / VOCABULARY_FILE, run.read_data(VOCABULARY_FILE))
        yield MessageLogged(f"Wrote {ADAPTER_FILE} and {VOCABULARY_FILE} to {export_directory}")
    yield ResultReported(
        {
            metric: estimate.value or 0.0
            for metric, estimate in compare_encoders(test_trials, ranks).items()
        }
    )


@torch.no_grad()
def compute_ranks(
    candidate_encoder: CandidateEncoder,
    model: Backbone,
    trials: Sequence[AdapterTrial],
    progress: ProgressCallback,
) -> list[int]:
    """Return the 1-based rank that `model` gives the positive word in each of `trials`.

    The positive word loses ties.
    """
    ranks: list[int] = []
    for example, choices in trials:
        progress("Ranking the test words", len(ranks), len(trials))
        distances = compute_normalized_distances(
            embed_spans(model, encode_substitutions(candidate_encoder, example, choices))
        )
        ranks.append(int((distances <= distances[0]).sum()))
    return ranks
