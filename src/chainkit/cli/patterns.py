"""`chainkit patterns`: count metaphor and metonymy edges between meta-senses."""

__lazy_modules__ = [
    "chainkit.chains.model",
    "chainkit.drawing.heatmap",
    "chainkit.drawing.styled_text",
    "chainkit.lexicon.meta_senses",
    "chainkit.lexicon.patterns",
    "chainkit.sources",
    "rich.padding",
    "rich.text",
]

import shutil
from enum import StrEnum
from typing import Annotated, Any

import typer
from rich.padding import Padding
from rich.text import Text

from chainkit.chains.model import Label
from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    create_console,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.drawing.heatmap import CELL_WIDTH, compute_intensity, format_cell
from chainkit.drawing.styled_text import get_plain_text
from chainkit.errors import ChainkitError, UsageError
from chainkit.lexicon.meta_senses import format_meta_sense, load_meta_sense_table
from chainkit.lexicon.patterns import EDGE_LABELS, Labels, Pattern, PatternIndex, count_slippages
from chainkit.sources import published
from chainkit.text import format_count, sanitize_line

MAX_LISTED_PATTERNS = 12

app = typer.Typer()


class LabelFilter(StrEnum):
    """The edge labels that `--label` selects."""

    BOTH = "both"
    METAPHOR = "metaphor"
    METONYMY = "metonymy"


@app.command("patterns", epilog="Example: chainkit patterns --from animal --to food")
def report_patterns(
    source: Annotated[
        str | None,
        typer.Option(help="Source name or annotation file.", show_default="chainnet"),
    ] = None,
    label: Annotated[
        LabelFilter, typer.Option(case_sensitive=False, help="Filter edges by label.")
    ] = LabelFilter.BOTH,
    origin: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="META-SENSE", help="List the patterns from this meta-sense."
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--to", metavar="META-SENSE", help="List the patterns to this meta-sense."),
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(
            metavar="WORD", help="List the words that have the same patterns as this word."
        ),
    ] = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Count metaphors and metonymies between each pair of meta-senses, and list their words."""
    labels: Labels = EDGE_LABELS if label is LabelFilter.BOTH else (Label(label),)
    origin, target = _parse_meta_sense(origin), _parse_meta_sense(target)
    with open_workspace(project, encoding) as workspace:
        meta_senses = workspace.meta_senses
        if not source and not published.try_fetch_chainnet(workspace):
            print_warning(
                f"These patterns are from the sample only. {published.get_download_hint()}"
            )
        index = PatternIndex(
            workspace.open_source_or_file(source or workspace.get_default_source()), meta_senses
        )
        selected = [(pattern, labels) for pattern in index.count_edges(labels)]
        if like:
            form = like if index.get_word_edges(like) else workspace.resolve_word(like)
            selected = _find_word_patterns(index, form, labels)
    selected = [
        (pattern, pattern_labels)
        for pattern, pattern_labels in selected
        if origin in (None, pattern[0]) and target in (None, pattern[1])
    ]
    with_words = bool(origin or target or like)
    if with_words:
        edges = (
            edge
            for pattern, pattern_labels in selected
            for edge in index.get_edges(pattern, pattern_labels)
        )
        workspace.record_views({(edge.word.form, index.source) for edge in edges})
    if index.unmapped_edge_count:
        print_warning(
            f"Excluded {format_count(index.unmapped_edge_count, 'edge')} "
            "with a sense that is not in WordNet 3.0."
        )
    if as_json:
        print_json(
            [
                _serialize_pattern(index, pattern, pattern_labels, with_words)
                for pattern, pattern_labels in selected
            ]
        )
        return
    print_message(f"source: {index.source}{' (model-labelled)' * index.model_labelled}")
    if not selected:
        print_message("No edges match.")
    elif with_words:
        for pattern, pattern_labels in selected:
            _print_words(index, pattern, pattern_labels)
    else:
        _print_heatmap(index, labels)


def _parse_meta_sense(value: str | None) -> str | None:
    """Return the code of the meta-sense whose code or name is `value`."""
    if value is None:
        return None
    for code, name, _ in load_meta_sense_table().values():
        if value.strip().lower() in (code, name):
            return code
    raise UsageError(
        f"Unknown meta-sense “{value}”",
        f"Use a code or a name: {', '.join(map(format_meta_sense, load_meta_sense_table()))}.",
    )


def _find_word_patterns(
    index: PatternIndex, form: str, labels: Labels
) -> list[tuple[Pattern, Labels]]:
    """Return each pattern of the word `form`, with the subset of `labels` that its edges have."""
    labels_by_pattern: dict[Pattern, set[Any]] = {}
    for edge in index.get_word_edges(form, labels):
        labels_by_pattern.setdefault(edge.pattern, set()).add(edge.label)
    if not labels_by_pattern:
        raise ChainkitError(
            f"The source {index.source} has no {' or '.join(labels)} of “{form}”",
            f"`chainkit show {form}` shows its edges. `--source model` has the most words.",
        )
    return [
        (pattern, sorted(pattern_labels)) for pattern, pattern_labels in labels_by_pattern.items()
    ]


def _serialize_pattern(
    index: PatternIndex, pattern: Pattern, labels: Labels, with_words: bool
) -> dict[str, Any]:
    record: dict[str, Any] = {"from": pattern.origin, "to": pattern.target}
    record |= {label.value: len(index.get_edges(pattern, [label])) for label in EDGE_LABELS}
    if with_words:
        edges = index.get_edges(pattern, labels)
        record["edges"] = [
            {
                "word": edge.word.form,
                "label": edge.label,
                "from": edge.parent.key,
                "to": edge.sense.key,
            }
            for edge in edges
        ]
        record["slippages"] = [
            {
                "label": slippage.verdict,
                "feature": get_plain_text(slippage.line),
                "words": word_count,
            }
            for slippage, word_count in count_slippages(edges)
        ]
    return record


def _print_words(index: PatternIndex, pattern: Pattern, labels: Labels) -> None:
    output = create_console()
    output.print(f"\n{pattern.full_name}: {index.format_edge_counts(pattern)}", style="bold")
    for label in labels:
        if forms := dict.fromkeys(edge.word.form for edge in index.get_edges(pattern, [label])):
            output.print(Padding.indent(sanitize_line(f"{label}: {', '.join(forms)}"), 2))
    for slippage, word_count in count_slippages(index.get_edges(pattern, labels))[:5]:
        output.print(
            Padding.indent(
                f"{word_count:>3}× {slippage.verdict:<8}  {get_plain_text(slippage.line)}", 2
            )
        )


def _print_heatmap(index: PatternIndex, labels: Labels) -> None:
    counts, all_codes = index.count_edges(labels), index.list_codes()
    codes = all_codes[: max(2, shutil.get_terminal_size().columns // CELL_WIDTH - 1)]
    off_diagonal = [pattern for pattern in counts if pattern.origin != pattern.target]
    max_count = counts[off_diagonal[0]] if off_diagonal else 1
    output = create_console()
    output.print(
        f"{format_count(sum(counts.values()), 'edge')} of {' and '.join(labels)}, from ↓ to →"
    )
    output.print("   " + "".join(code.rjust(CELL_WIDTH) for code in codes), style="bold")
    for origin in codes:
        row = Text.assemble((origin, "bold"))
        for target in codes:
            edge_count = counts.get(Pattern(origin, target), 0)
            intensity = compute_intensity(edge_count, max_count)
            row.append(
                format_cell(edge_count),
                "bold yellow" if intensity > 0.5 else "dim" * (intensity < 0.2),
            )
        output.print(row)
    if len(codes) < len(all_codes):
        print_message(
            f"Showing the {len(codes)} most frequent of {len(all_codes)} meta-senses; "
            "--json lists all."
        )
    print_message("\nMost frequent patterns between different meta-senses:" * bool(off_diagonal))
    for pattern in off_diagonal[:MAX_LISTED_PATTERNS]:
        reverse_count = counts.get(pattern.reverse, 0)
        print_message(f"{counts[pattern]:>6,}  {pattern.full_name}  ({reverse_count:,} in reverse)")
