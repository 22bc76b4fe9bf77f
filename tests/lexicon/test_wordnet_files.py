"""Reading WN-LMF files with the structures and packaging that published wordnets use."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from chainkit.errors import ChainkitError
from chainkit.formats import lmf_lexicon
from chainkit.lexicon.custom import NO_DEFINITION, read_inventory


def build_entry(form, *senses):
    """Each of `senses` is `ID SYNSET`, optionally followed by its `n`."""
    elements = "".join(
        f'<Sense id="{sense_id}" synset="{synset}" n="{"".join(n)}"><Count>2</Count></Sense>'
        for sense_id, synset, *n in map(str.split, senses)
    )
    lemma = f'<Lemma writtenForm="{form}" partOfSpeech="n"/>'
    return f'<LexicalEntry id="e-{form}">{lemma}{elements}</LexicalEntry>'


def build_synsets(*ids):
    return "".join(f'<Synset id="{id_}"><Definition>{id_}</Definition></Synset>' for id_ in ids)


def build_lexicon(language, *elements):
    attributes = f'id="wn-{language}" language="{language}" version="1"'
    return f"<Lexicon {attributes}>{''.join(elements)}</Lexicon>"


def build_xml(*lexicons):
    return f"<LexicalResource>{''.join(lexicons)}</LexicalResource>".encode()


def build_archive(kind, members):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    else:
        with tarfile.open(fileobj=buffer, mode=f"w:{kind}") as archive:
            for name, data in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def read_senses(tmp_path):
    def read_data(data, **options):
        (tmp_path / "wordnet").write_bytes(data)
        return read_inventory(tmp_path / "wordnet", **options).senses

    return read_data


ENGLISH = build_lexicon("en", build_entry("leaf", "en-1 leaf"), build_synsets("leaf"))
LEAF = {"leaf": [("en-1", "leaf", 2, "leaf")]}
ARCHIVE_KINDS = ["zip", "", "gz", "xz", "bz2"]


def test_read_inventory_merges_spelling_variants_in_one_synset(read_senses):
    forms = ["Ice_cream", "ice cream", "Gelato", "gelato"]
    entries = [build_entry(form, f"s{index} dessert") for index, form in enumerate(forms)]
    senses = read_senses(build_xml(build_lexicon("en", *entries, build_synsets("dessert"))))
    assert senses["ice cream"] == [("s1", "dessert", 4, "[Gelato] dessert")]


@pytest.mark.parametrize(
    ("capitalized", "lower_case", "expected"),
    [
        (["c x 2"], ["a y 0", "b z 1"], "abc"),
        ([], ["b y 1", "a z 0"], "ab"),
        (["b x 2", "a w 1"], ["c y 1", "d z 2"], "abcd"),
        (["a x", "b w"], ["c y", "d z"], "abcd"),
    ],
)
def test_read_inventory_orders_senses_across_entries(
    read_senses, capitalized, lower_case, expected
):
    entries = build_entry("Bench", *capitalized), build_entry("bench", *lower_case)
    senses = read_senses(build_xml(build_lexicon("en", *entries, build_synsets(*"wxyz"))))
    assert "".join(sense.key for sense in senses["bench"]) == expected


def test_read_inventory_matches_examples_case_insensitively(read_senses):
    examples = "".join(f"<Example>{text}</Example>" for text in ("a crane", "Cranes", "a hoist"))
    entries = build_entry("Crane", "s1 stars"), build_entry("crane", "s2 hoist")
    synset = f'<Synset id="hoist"><Definition>lifter</Definition>{examples}</Synset>'
    senses = read_senses(build_xml(build_lexicon("en", *entries, build_synsets("stars"), synset)))
    assert senses["crane"][1].definition == 'lifter, e.g. "a crane", "Cranes"'


@pytest.mark.parametrize("attribute", ['language="sv"', 'language="sv-FI"', ""])
def test_read_inventory_prefers_definition_in_lexicon_language(read_senses, attribute):
    definitions = (
        f'<Definition language="en">leaf</Definition><Definition {attribute}>löv</Definition>'
    )
    lexicon = build_lexicon(
        "sv", build_entry("blad", "s y"), f'<Synset id="y">{definitions}</Synset>'
    )
    assert read_senses(build_xml(lexicon))["blad"][0].definition == "löv"


def test_read_inventory_resolves_synsets_in_sibling_lexicons(read_senses):
    english = ENGLISH.replace('<Synset id="leaf"', '<Synset id="leaf" ili="i1"')
    entry = build_entry("blad", "s1 leaf", "s2 own", "s3 absent")
    requires = '<Requires id="other" version="1"/>'
    swedish = build_lexicon("sv-SE", requires, entry, '<Synset id="own" ili="i1"/>')
    senses = read_senses(build_xml(swedish, english), language="sv")
    assert [sense.definition for sense in senses["blad"]] == ["leaf", "leaf", NO_DEFINITION]


def test_read_inventory_omits_and_reports_unusable_words(read_senses):
    ids = [f"y{index}" for index in range(201)]
    entries = [
        build_entry("GAP!", *(f"gap-{id_} {id_}" for id_ in ids)),
        build_entry("x" * 201, "long y1"),
        build_entry("", "empty y1"),
        build_entry("collo", "s y1"),
    ]
    warnings = []
    data = build_xml(build_lexicon("it", *entries, build_synsets(*ids)))
    assert read_senses(data, warn=warnings.append) == {"collo": [("s", "y1", 2, "y1")]}
    assert all(text in warnings[0] for text in ("“GAP!” (201 senses", "200 characters", "no lemma"))


@pytest.mark.parametrize("module", [gzip, lzma, bz2])
def test_read_inventory_reads_compressed_file_and_rejects_truncation(read_senses, module):
    data = module.compress(build_xml(ENGLISH))
    assert read_senses(data) == LEAF
    with pytest.raises(ChainkitError, match="damaged"):
        read_senses(data[:-30])


@pytest.mark.parametrize("kind", ARCHIVE_KINDS)
def test_read_inventory_selects_lexicon_from_archive(read_senses, kind):
    members = {
        "omw/LICENSE": b"text",
        "omw/index.xml": b"<index/>",
        "omw/sv/._sv.xml": b"\0<LexicalResource",
        "omw/sv/sv.xml": build_xml(build_lexicon("sv", build_entry("blad", "s leaf"))),
        "omw/en/en.xml": build_xml(ENGLISH),
    }
    data = build_archive(kind, members)
    assert read_senses(data, language="en") == LEAF
    assert read_senses(data, language="sv") == {"blad": [("s", "leaf", 2, "leaf")]}
    with pytest.raises(ChainkitError, match="archive with no WN-LMF"):
        read_senses(build_archive(kind, {"senses.csv": b"word,id,definition"}))


@pytest.mark.parametrize("kind", ARCHIVE_KINDS)
def test_read_inventory_enforces_archive_size_limit(read_senses, monkeypatch, kind):
    monkeypatch.setattr(lmf_lexicon, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(ChainkitError, match="limit is 1 MB"):
        read_senses(build_archive(kind, {"en.xml": build_xml(ENGLISH) + b" " * (2 << 20)}))
