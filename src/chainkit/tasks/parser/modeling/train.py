"""The training entry point of `parser` runs."""

from collections.abc import Iterator
from pathlib import Path

from chainkit.progress import ProgressCallback
from chainkit.runs.events import MessageLogged, ResultReported, RunEvent
from chainkit.runs.run import Run
from chainkit.sources.run import write_parses
from chainkit.tasks.parser.config import ParserRunOptions
from chainkit.tasks.parser.data import load_run_gold, load_run_split
from chainkit.tasks.parser.metadata import (
    get_run_weights_path,
    get_shipped_weights_path,
    load_shipped_metadata,
)
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble
from chainkit.tasks.parser.modeling.features import FeatureExtractor
from chainkit.tasks.parser.modeling.release import rebuild_shipped_files
from chainkit.tasks.parser.modeling.trainer import ParserTrainer, compute_metrics
from chainkit.text import format_count
from chainkit.workspace import Workspace


def train_model(run: Run, progress: ProgressCallback) -> Iterator[RunEvent]:
    """Train or resume `run`, and write its weights and parses."""
    workspace = Workspace.open(run.project_directory, progress)
    options, split, gold = (
        run.load_options(ParserRunOptions),
        load_run_split(run),
        load_run_gold(run),
    )
    lexicon, config = workspace.lexicon, options.config
    if options.ship_to:
        yield from rebuild_shipped_files(run, lexicon, Path(options.ship_to), progress)
        return

    base_parser = None
    if config.warm_start:
        yield MessageLogged("Starting from the shipped weights")
        base_parser = ParserEnsemble.from_file(get_shipped_weights_path(workspace.uses_wordnet))
        base_parser.metadata = load_shipped_metadata(lexicon, workspace.uses_wordnet)
    extractor = FeatureExtractor(lexicon, config)
    features = extractor.extract_features([*split.train, *split.dev], progress)
    trainer = ParserTrainer(
        name=run.name,
        config=config,
        split=split,
        gold=gold,
        features=features,
        base_parser=base_parser,
        on_parses=lambda parses: write_parses(run, parses),
        on_best_checkpoint=lambda parser: parser.save_weights(get_run_weights_path(run)),
    )
    if base_parser and not config.epochs:
        parser = base_parser
    else:
        yield MessageLogged(
            f"{config.model} on {gold.name}: {format_count(len(split.train), 'word')} in train, "
            f"{len(split.dev):,} in dev, {len(split.test):,} in test"
        )
        parser = yield from trainer.train_ensemble(run)
    parser.save_weights(get_run_weights_path(run))

    if options.parse_all:
        remaining_forms = (
            word.form for word in lexicon.iter_words(min_senses=2) if word.form not in features
        )
        features |= extractor.extract_features(remaining_forms, progress)
    # Reload the float16 weights, so that these parses equal those of `parser predict`.
    parses = ParserEnsemble.from_file(get_run_weights_path(run)).parse_words(
        features.values(), progress
    )
    write_parses(run, parses)
    if dev := set(split.dev):
        yield ResultReported(
            compute_metrics(gold, (parse for parse in parses if parse.form in dev))
        )
