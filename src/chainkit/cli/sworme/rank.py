"""`sworme rank`, and `sworme adapter`, which retrains the adapter that it uses."""

__lazy_modules__ = [
    "chainkit.corpus.usages",
    "chainkit.lexicon.meta_senses",
    "chainkit.runs.failures",
    "chainkit.runs.run",
    "chainkit.tasks.ranking.data",
    "chainkit.tasks.ranking.modeling.predict",
    "chainkit.tasks.ranking.queries",
    "chainkit.tasks.ranking.target",
    "msgspec",
]

from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec import to_builtins

from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_table,
    print_warning,
)
from chainkit.cli.runs import DetachOption, launch_run
from chainkit.corpus.usages import POS_NAMES
from chainkit.errors import UsageError
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.runs.failures import require_models_extra
from chainkit.runs.run import open_run
from chainkit.tasks.ranking.data import create_run
from chainkit.tasks.ranking.modeling.predict import Ranker
from chainkit.tasks.ranking.queries import (
    RankingQuery,
    RankingResult,
    split_candidates,
    validate_query,
)
from chainkit.tasks.ranking.target import find_occurrences
from chainkit.text import format_count, format_list, sanitize_line

DEFAULT_ROW_COUNT = 20

app = typer.Typer()


@app.command(
    "rank", epilog='Example: chainkit sworme rank "She grasped the idea at once." --target grasp'
)
def rank_candidates(
    sentence: Annotated[str, typer.Argument(metavar="SENTENCE", help="An English sentence.")],
    target: Annotated[
        str,
        typer.Option(
            metavar="WORD", help="The word or phrase in the sentence to find substitutes for."
        ),
    ],
    nth: Annotated[
        int, typer.Option(min=1, metavar="N", help="Use the Nth occurrence of the target.")
    ] = 1,
    candidate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORD", help="Additional candidate words, comma-separated. Repeatable."
        ),
    ] = None,
    pos: Annotated[
        str | None,
        typer.Option(
            metavar="n|v|a", help="Part of speech of the target.", show_default="inferred"
        ),
    ] = None,
    meta_sense: Annotated[
        str | None,
        typer.Option(
            metavar="CODE",
            help="Meta-sense of the target, such as art or food.",
            show_default="inferred",
        ),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="RUN", help="Rank with this run instead of the pretrained encoder."
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Number of candidates to list, in addition to those of --candidate.",
            show_default=f"{DEFAULT_ROW_COUNT}, or all in JSON",
        ),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Rank candidate words that could extend to the meaning of a target word in a sentence."""
    user_candidates = [word for value in candidate or () for word in split_candidates(f"{value},")]
    spans = find_occurrences(
        validate_query(RankingQuery(sentence, target, None, pos, meta_sense, (*user_candidates,)))
    )
    if nth > len(spans):
        raise UsageError(
            f"--nth {nth} is out of range",
            f"The sentence contains the target {format_count(len(spans), 'time')}.",
        )
    query = RankingQuery(sentence, target, spans[nth - 1][0], pos, meta_sense, (*user_candidates,))
    require_models_extra()
    with open_workspace(project, allow_missing=True) as workspace:
        selected_run = None if run is None else open_run(workspace.project, run)
        workspace.progress("Loading the models", 0, None)
        *_, ranking = Ranker(selected_run, workspace.progress).rank_candidates(query)

    if ranking.skipped:
        print_warning(f"Not in the model's vocabulary: {format_list(ranking.skipped)}.")
    limit = top or (ranking.candidate_count if as_json else DEFAULT_ROW_COUNT)
    rows = [row for row in _serialize_ranking(ranking) if row["rank"] <= limit or row["own"]]
    if as_json:
        print_warning(_format_target(ranking))
        print_json(rows)
    else:
        _print_ranking(sentence, ranking, rows)


@app.command("adapter", epilog="Example: chainkit sworme adapter --ship-to data")
def train_adapter(
    ship_to: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="Copy the trained adapter and its word list to this directory.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Random seed.")] = 0,
    name: Annotated[str | None, typer.Option(metavar="RUN", help="Name for the new run.")] = None,
    detach: DetachOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Train and evaluate the adapter that `sworme rank` uses."""
    require_models_extra()
    with open_workspace(project, allow_missing=True) as workspace:
        run = create_run(workspace.project, name, seed, ship_to, workspace.progress)
    launch_run(run, detach, as_json)


def _serialize_ranking(ranking: RankingResult) -> list[dict[str, Any]]:
    """Return the first model's rows, each with its rank and distance under the other models."""
    first, *others = ranking.columns
    records = {
        row.candidate: to_builtins(row) | {"rank": position}
        for position, row in enumerate(first.rows, 1)
    }
    for column in others:
        for position, row in enumerate(column.rows, 1):
            records[row.candidate][column.model_name] = {"rank": position, "distance": row.distance}
    return [*records.values()]


def _format_target(ranking: RankingResult) -> str:
    target = ranking.target
    return (
        f"{target.lemma}: {POS_NAMES[target.pos]}, {format_meta_sense(target.meta_sense)} "
        "(--pos and --meta-sense override these)"
    )


def _print_ranking(sentence: str, ranking: RankingResult, records: list[dict[str, Any]]) -> None:
    (first, *others), target = ranking.columns, ranking.target
    start, end = target.start, target.end
    print_message(sanitize_line(f"{sentence[:start]}[{sentence[start:end]}]{sentence[end:]}"))
    print_message(_format_target(ranking))
    print_message(
        f"{format_count(ranking.candidate_count, 'candidate')}, ranked by {first.label}\n"
    )
    print_table(
        ["", "candidate", "distance", "from", f"in {target.meta_sense}"]
        + [f"{column.model_name} rank" for column in others],
        [
            [
                record["rank"],
                record["form"] + (" (yours)" if record["own"] else ""),
                f"{record['distance']:.3f}",
                format_meta_sense(record["meta_sense"]) if record["meta_sense"] else "?",
                "known" if record["attested"] else "new" if record["meta_sense"] else "?",
                *(record[column.model_name]["rank"] for column in others),
            ]
            for record in records
        ],
    )
