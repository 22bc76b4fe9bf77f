"""A synthetic WordNet and corpus, for testing meta-senses and datasets without real data."""

from chainkit.chains.model import Feature, Label, Sense, Verdict, Word
from chainkit.corpus.corpora import open_corpora
from chainkit.corpus.readers.jsonl import encode_sentence
from chainkit.corpus.sentences import Sentence, Token
from chainkit.lexicon.lexicon import get_lexicon_path
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.lexicon.records import Pointer, SenseEntry, Synset
from chainkit.lexicon.writer import write_lexicon
from chainkit.progress import ignore_progress
from chainkit.storage.sqlite_cache import CachedDatabase
from chainkit.tasks.sworme.datasets.building import (
    DatasetBuildOptions,
    build_dataset,
    resolve_dataset_directory,
)

# Meta-sense code -> (anchor lemma, hypernym lemmas).
ANCHORS = {
    "ent": ("entity", ()),
    "lfr": ("living thing", ("entity",)),
    "anm": ("animal", ("living thing",)),
    "hum": ("person", ("living thing",)),
    "fod": ("food", ("entity",)),
    "art": ("artifact", ("entity",)),
}
CODES = ("anm", "fod", "hum", "art")
"""The meta-senses of every synthetic word, in sense order."""
WORDS = (
    *(
        f"{start}{end}"
        for start in ("bl", "gr", "sn", "tr")
        for end in ("ab", "ek", "im", "ox", "up")
    ),
    "fly",
    "goose",
    "sea cow",
)
TIED_WORDS = {"golem": ("living thing", "animal"), "gingerbread": ("food", "artifact")}


def make_sense_key(word, code):
    """Return the sense key of the sense of `word` whose meta-sense is `code`."""
    return f"{word.replace(' ', '_')}%1:0{CODES.index(code)}:00::"


def install_wordnet():
    """Write the synthetic lexicon to the cache path of the real WordNet."""
    senses, synsets = {}, []

    def add_sense(word, sense_key, parents, examples=()):
        entries = senses.setdefault(word, [])
        name = f"{word}.n.{len(entries) + 1:02}"
        gloss = f"a kind of {' and '.join(parents)}"
        entries.append(SenseEntry(sense_key, name, 0, gloss))
        pointers = tuple(Pointer("hypernym", f"{parent}.n.01") for parent in parents)
        synsets.append(Synset(name, "noun.Tops", (word,), gloss, examples, (), pointers))

    for code, (word, parents) in ANCHORS.items():
        add_sense(word, load_meta_sense_table()[code].anchors[0], parents)
    for word, parents in TIED_WORDS.items():
        add_sense(word, make_sense_key(word, "anm"), parents)
    for word in WORDS:
        for code in CODES:
            examples = (f"{word.capitalize()}'s the word", "this one lacks it")
            add_sense(
                word,
                make_sense_key(word, code),
                [ANCHORS[code][0]],
                examples[: 2 * (code in CODES[:2])],
            )

    def fill_database(db, _):
        write_lexicon(db, senses, senses.__getitem__, lambda *_: None, synsets)

    CachedDatabase(get_lexicon_path(), fill_database, ignore_progress).verify_checksum(
        ignore_progress
    )


def make_sentence(text, **fields):
    """Parse `text` such as `The geese/goose/anm ran`. A tagged token is `form[/lemma]/code`."""
    tokens = []
    for part in text.split():
        spelling, *tag = part.replace("_", " ").split("/")
        tokens.append(
            Token(spelling, make_sense_key(([spelling, *tag])[-2], tag[-1]) if tag else None)
        )
    return Sentence(tuple(tokens), **fields)


def make_alternating_sentences(words, pair=("anm", "fod"), usages=(3, 3)):
    """Return sentences for each of `words`, with `usages[i]` usages of meta-sense `pair[i]`."""
    return [
        make_sentence(f"The {word.replace(' ', '_')}/{code} was {code} number {number} .")
        for word in words
        for code, usage_count in zip(pair, usages, strict=True)
        for number in range(usage_count)
    ]


def build_synthetic_dataset(workspace, sentences, name="toy", **options):
    """Build the dataset `name` from `sentences` in `workspace`, with nouns only by default."""
    path = workspace.project.directory.parent / f"{name}.jsonl"
    write_jsonl(path, sentences)
    corpora = open_corpora([str(path)], workspace.lexicon, None, ignore_progress)
    directory = resolve_dataset_directory(workspace.project, name, "", replace=False)
    options = DatasetBuildOptions(**{"pos": ("n",)} | options)
    return build_dataset(directory, corpora, workspace.meta_senses, options)


def make_annotated_word(form, lost_feature="has fur"):
    """Annotate `form` with an animal prototype, a food metonym and a person metaphor. The metaphor
    loses `lost_feature`.
    """
    own_features = (
        Feature("1_1", "is small", Verdict.NEW),
        Feature("1_2", lost_feature, Verdict.NEW),
    )
    judgements = (
        Feature("3_1", "is small", Verdict.KEPT, "1_1", "is small"),
        Feature("3_2", None, Verdict.LOST, "1_2", lost_feature),
    )
    sense_fields = [
        {"label": Label.PROTOTYPE, "features": own_features},
        {"label": Label.METONYMY, "parent": "1"},
        {"label": Label.METAPHOR, "parent": "1", "features": judgements},
        {"label": Label.PROTOTYPE},
    ]
    senses = (
        Sense(
            id=str(number),
            form=form,
            definition=f"the {code}",
            key=make_sense_key(form, code),
            **fields,
        )
        for number, (code, fields) in enumerate(zip(CODES, sense_fields, strict=True), start=1)
    )
    return Word(form=form, annotator="ana", senses=tuple(senses))


def write_jsonl(path, sentences):
    path.write_bytes(b"".join(map(encode_sentence, sentences)))
