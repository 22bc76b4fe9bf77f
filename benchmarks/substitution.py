"""Time ranking substitution trials by Eq. 1, against a naive baseline of one batch per trial.

The trials come from SemCor's nouns, or from the dataset directory given as an argument. The weights
are random, which does not affect the timing. It uses a GPU if available. Tokenization is not timed.
"""

import sys
from pathlib import Path

import torch

from benchmarks.timing import (
    CHAINKIT,
    create_temporary_home,
    report_measurement,
    run_command,
    time_call,
    time_interleaved,
)
from chainkit.tasks.sworme.config import DEFAULT_ALPHA, PRESET_CONFIGS, Preset
from chainkit.tasks.sworme.datasets.dataset import Dataset
from chainkit.tasks.sworme.datasets.partition import Partition
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling.evaluator import SubstitutionEvaluator
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.tokenization import TokenizedCorpus, tokenize_partition
from chainkit.tasks.sworme.trials import SubstitutionTrial
from chainkit.training.distributed import get_device

TRIALS_AND_ROUNDS = {
    "cpu": {Preset.TINY: (40, 5), Preset.SMALL: (6, 3), Preset.PAPER: (1, 1)},
    "cuda": {Preset.TINY: (1000, 3), Preset.SMALL: (400, 3), Preset.PAPER: (100, 3)},
}


@torch.inference_mode()
def compute_baseline_rank(
    model: BertEncoder, corpus: TokenizedCorpus, trial: SubstitutionTrial
) -> int:
    """Rank `trial` by one forward pass of `model` on token ids [1 + candidates, length]."""
    token_ids, (position,) = corpus.extract_windows([trial.usage.index], model.max_tokens)
    candidate_ids = torch.tensor([token.token_id for token in (trial.target, *trial.candidates)])
    sentences = torch.from_numpy(token_ids).long().repeat(len(candidate_ids), 1)
    sentences[:, position] = candidate_ids
    hidden_states = model(sentences.to(get_device()))[:, position]
    return trial.rank_candidates(
        (hidden_states[1:] - hidden_states[0]).square().sum(1).tolist()
    ).rank


def compare_speed(corpus: TokenizedCorpus, preset: Preset) -> None:
    """Report the evaluator's speedup over the baseline on `corpus`, at the model size `preset`."""
    torch.manual_seed(0)
    model = (
        BertEncoder(PRESET_CONFIGS[preset], len(corpus.header.vocabulary)).to(get_device()).eval()
    )
    evaluator = SubstitutionEvaluator(corpus, Role.TEST, seed=0)
    if preset is Preset.TINY:
        elapsed_seconds = time_call(lambda: list(evaluator.rank_trials(model)))
        report_measurement(
            f"tiny: all {len(evaluator.trials):,} test trials", elapsed_seconds, "s", at_most=30
        )

    trial_count, round_count = TRIALS_AND_ROUNDS[get_device().type][preset]
    by_length = sorted(evaluator.trials, key=lambda trial: len(trial.usage.text))
    evaluator.trials = [
        by_length[len(by_length) * (2 * index + 1) // (2 * trial_count)]
        for index in range(trial_count)
    ]
    ranks: dict[str, list[int]] = {}
    functions = {
        "baseline": lambda: ranks.update(
            baseline=[compute_baseline_rank(model, corpus, trial) for trial in evaluator.trials]
        ),
        "chainkit": lambda: ranks.update(
            chainkit=[trial.rank for trial in evaluator.rank_trials(model)]
        ),
    }
    median_seconds = time_interleaved(functions, round_count)
    match_count = sum(
        baseline_rank == chainkit_rank
        for baseline_rank, chainkit_rank in zip(*ranks.values(), strict=True)
    )
    speedup = median_seconds["baseline"] / median_seconds["chainkit"]
    target = 2 if preset is Preset.TINY else None
    report_measurement(
        f"{preset}: speed over the naive baseline, on {get_device().type}", speedup, at_least=target
    )
    report_measurement(
        f"{preset}: trials with the same rank, of {trial_count}",
        100 * match_count / trial_count,
        "%",
    )


def main() -> None:
    with create_temporary_home() as home:
        if not sys.argv[1:]:
            run_command(CHAINKIT, "sworme", "build", "--corpus", "semcor", "--pos", "n")
        dataset_directory = (
            Path(sys.argv[1]) if sys.argv[1:] else next(home.glob("*/datasets/semcor"))
        )
        corpus = tokenize_partition(
            Partition(Dataset(dataset_directory), DEFAULT_ALPHA, 0),
            PRESET_CONFIGS[Preset.TINY].max_vocabulary_size,
        )
    for preset in Preset:
        compare_speed(corpus, preset)


if __name__ == "__main__":
    main()
