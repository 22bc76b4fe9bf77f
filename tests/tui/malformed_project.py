"""A project with data for every screen, whose text contains control codes and markup."""

from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.project.submissions import submit_readings
from tests.runs.support import make_parse, make_star_annotation
from tests.synthetic_wordnet import (
    WORDS,
    build_synthetic_dataset,
    make_alternating_sentences,
    make_annotated_word,
    make_sentence,
)
from tests.tui.parser.test_parser_screen import create_parser_run
from tests.tui.synthetic_runs import IDIOMS, create_flu_run, create_sworme_run, finish_run

CONTROL_CODES = "\x1b]0;x\x07\x1b[31m\x9b2J\x08[/][b]静"
FORMS = WORDS[:4]


def populate_malformed_project(workspace):
    """Add submissions, a dataset and runs to `workspace`, which must use the synthetic WordNet."""
    project = workspace.project
    for form in FORMS:
        word = make_annotated_word(form, lost_feature=f"{CONTROL_CODES} fur")
        senses = tuple(
            replace(s, definition=f"{CONTROL_CODES} {s.definition}") for s in word.senses
        )
        word = replace(word, senses=senses)
        submit_readings(project, "ana", (word,), note=f"{CONTROL_CODES} note")
        second_reading = replace(
            make_star_annotation(workspace.lexicon.get_word(form)), annotator=f"ben{CONTROL_CODES}"
        )
        submit_readings(project, f"ben{CONTROL_CODES}", (second_reading,))
    lexicon_words = [workspace.lexicon.get_word(form) for form in FORMS]
    run = create_parser_run(
        workspace,
        "first",
        [
            make_parse(make_star_annotation(w), make_star_annotation(w, Label.METONYMY))
            for w in lexicon_words
        ],
    )
    run.log_file.write_text(f"{CONTROL_CODES} log\n", "utf-8")
    malformed_sentences = [
        make_sentence(f"{CONTROL_CODES.replace('/', '')} {form}/anm ran") for form in WORDS[:20]
    ]
    build_synthetic_dataset(workspace, malformed_sentences + make_alternating_sentences(WORDS[:20]))
    finish_run(create_sworme_run(project, "chained", {}, text=CONTROL_CODES))
    create_sworme_run(project, "training", {"blab·anm": 30}, text=CONTROL_CODES)
    create_flu_run(
        project, "rival", [0.1, 0.8, 0.6], [replace(e, premise=CONTROL_CODES) for e in IDIOMS]
    )
    create_flu_run(
        project, "idioms", [0.9, 0.8, 0.2], [replace(e, premise=CONTROL_CODES) for e in IDIOMS]
    )
    workspace.save_annotator("ana")
    return workspace
