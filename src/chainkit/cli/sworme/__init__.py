"""`chainkit sworme`: datasets and models of systematic word meta-sense extension."""

import typer

from chainkit.cli.sworme import datasets, evaluation, rank, sweep, training

app = typer.Typer(
    help="Build datasets of words that alternate between meta-senses, and train and evaluate "
    "models that extend a word's meaning.",
    short_help="Build word meaning extension datasets, and train and evaluate models.",
    epilog="Example: chainkit sworme train --preset tiny",
    no_args_is_help=True,
)
for module in (datasets, training, evaluation, sweep, rank):
    app.add_typer(module.app)
