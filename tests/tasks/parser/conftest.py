"""A project with annotations to train on."""

import random

import pytest
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.lexicon.custom import read_inventory
from chainkit.project import submissions
from chainkit.project.inventory import set_lexicon
from chainkit.workspace import Workspace

LABEL_KEYWORDS = {Label.PROTOTYPE: "aaa bbb", Label.METAPHOR: "ccc ddd", Label.METONYMY: "eee fff"}


@pytest.fixture
def annotated_workspace(tmp_path):
    """60 annotated words whose definitions contain a keyword for their label, and three unannotated
    words with 1, 2 and 33 senses.
    """
    rng = random.Random(0)
    labels = {}
    for word_index in range(60):
        derived = rng.choices([Label.METAPHOR, Label.METONYMY], k=1 + word_index % 3)
        labels[f"w{word_index}"] = rng.sample([Label.PROTOTYPE, *derived], len(derived) + 1)
    unannotated = {f"of{size}": rng.choices(list(Label), k=size) for size in (1, 2, 33)}
    rows = (
        f"{form},{form}.{index},{LABEL_KEYWORDS[label]} {rng.choice('uvwxyz')}"
        for form, senses in (labels | unannotated).items()
        for index, label in enumerate(senses)
    )
    table = tmp_path / "senses.csv"
    table.write_text("\n".join(["word,sense_id,definition", *rows]))
    workspace = Workspace.open()
    set_lexicon(workspace.project, read_inventory(table, "es"))
    with workspace.project.begin_transaction():
        for form, sense_labels in labels.items():
            word, root = (
                workspace.lexicon.get_word(form),
                str(sense_labels.index(Label.PROTOTYPE) + 1),
            )
            senses = tuple(
                replace(sense, label=label, parent=None if sense.id == root else root)
                for sense, label in zip(word.senses, sense_labels, strict=True)
            )
            reading = replace(word, senses=senses, annotator="ana")
            submission = submissions.create_next_version(workspace.project, "ana", (reading,))
            submissions.append_submissions(workspace.project, [submission])
    return workspace
