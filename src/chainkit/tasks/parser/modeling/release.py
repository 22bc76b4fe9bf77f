"""Cross-validation, and the parses and weights that ship with chainkit."""

from collections.abc import Generator, Iterator
from pathlib import Path

from chainkit.chains.parses import Parse
from chainkit.lexicon.lexicon import Lexicon
from chainkit.progress import ProgressCallback
from chainkit.project.outputs import check_overwrite_allowed
from chainkit.runs.events import MessageLogged, ResultReported, RunEvent
from chainkit.runs.run import Run
from chainkit.sources import shipped_parses
from chainkit.sources.run import write_parses
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.storage.transactions import replace_files
from chainkit.tasks.parser.config import PARSER_PRESETS, ParserPreset, ParserRunOptions
from chainkit.tasks.parser.data import load_run_gold, load_run_split
from chainkit.tasks.parser.metadata import MULTILINGUAL_WEIGHTS_FILE, WORDNET_WEIGHTS_FILE
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble, parse_with_ensembles
from chainkit.tasks.parser.modeling.features import FeatureExtractor
from chainkit.tasks.parser.modeling.trainer import ParserTrainer, compute_metrics
from chainkit.tasks.parser.splits import create_folds

FOLD_COUNT = 5
SHIPPED_PRESETS = {
    WORDNET_WEIGHTS_FILE: ParserPreset.DEFAULT,
    MULTILINGUAL_WEIGHTS_FILE: ParserPreset.MULTILINGUAL,
}


def rebuild_shipped_files(
    run: Run, lexicon: Lexicon, output_directory: Path, progress: ProgressCallback
) -> Iterator[RunEvent]:
    """Train the shipped weights and parse `lexicon` by cross-validation. The files are written to
    the directory of `run`, and copied to `output_directory` once all are complete.
    """
    split, gold = load_run_split(run), load_run_gold(run)
    for filename, preset in SHIPPED_PRESETS.items():
        trainer = ParserTrainer(
            name=shipped_parses.PARSER_NAME,
            config=PARSER_PRESETS[preset],
            split=split,
            gold=gold,
            features=FeatureExtractor(lexicon, PARSER_PRESETS[preset]).extract_features(
                [*split.train, *split.dev], progress
            ),
            stage_prefix=str(preset),
            remaining_stage_count=FOLD_COUNT
            * run.load_options(ParserRunOptions).config.ensemble_size,
        )
        (yield from trainer.train_ensemble(run)).save_weights(run.directory / filename)

    parses = yield from _run_cross_validation(run, lexicon, progress)
    shipped_parses.write_shipped_parses(run.directory / shipped_parses.PARSES_FILE_NAME, parses)
    with replace_files(output_directory, check_overwrite_allowed) as staging:
        for filename in (*SHIPPED_PRESETS, shipped_parses.PARSES_FILE_NAME):
            write_bytes(staging / filename, read_bytes(run.directory / filename))
    yield MessageLogged(f"Wrote {len(parses):,} parses and the weights to {output_directory}")
    # Store only dev parses: the run's source would wrongly flag `split.train` as trained on.
    dev = set(split.dev)
    write_parses(run, (parse for parse in parses if parse.form in dev))
    yield ResultReported(compute_metrics(gold, parses))


def _run_cross_validation(
    run: Run, lexicon: Lexicon, progress: ProgressCallback
) -> Generator[RunEvent, None, list[Parse]]:
    """Parse each ChainNet word with the fold that held it out, and other words with all folds."""
    config, gold = run.load_options(ParserRunOptions).config, load_run_gold(run)
    forms = (word.form for word in lexicon.iter_words(min_senses=2))
    features = FeatureExtractor(lexicon, config).extract_features(forms, progress)
    parses: list[Parse] = []
    parsers: list[ParserEnsemble] = []
    for fold_number, fold in enumerate(create_folds(load_run_split(run), FOLD_COUNT), start=1):
        trainer = ParserTrainer(
            name=shipped_parses.PARSER_NAME,
            config=config,
            split=fold,
            gold=gold,
            features={form: features[form] for form in (*fold.train, *fold.dev)},
            stage_prefix=f"fold-{fold_number}",
            remaining_stage_count=(FOLD_COUNT - fold_number) * config.ensemble_size,
        )
        parsers.append((yield from trainer.train_ensemble(run)))
        parses += parsers[-1].parse_words([features[form] for form in fold.test], progress)
    unannotated = [word for form, word in features.items() if form not in gold]
    return parses + parse_with_ensembles(parsers, unannotated, progress)
