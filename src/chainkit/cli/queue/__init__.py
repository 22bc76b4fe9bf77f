"""`chainkit queue`: assign words to annotators, track progress, and exchange offline bundles."""

import typer

from chainkit.cli.queue import assignment, bundles, reports

app = typer.Typer(
    help="Assign words to annotators, track their progress, and exchange files for offline work.",
    epilog="Example: chainkit queue create --for ana --for ben --size 100",
    no_args_is_help=True,
)
for module in (assignment, reports, bundles):
    app.add_typer(module.app)
