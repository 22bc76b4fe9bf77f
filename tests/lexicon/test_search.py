import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chainkit.chains.model import Feature, Verdict
from chainkit.chains.source import InMemorySource
from chainkit.lexicon.custom import read_inventory
from chainkit.lexicon.search import MatchReason, SearchFilters, SearchHit, SearchIndex, Trait
from chainkit.lexicon.traits import summarize_words
from chainkit.project.inventory import open_lexicon, set_lexicon
from chainkit.workspace import Workspace
from tests.support import make_word


def add_features(word, *texts):
    features = tuple(Feature(f"f{n}", text, Verdict.NEW) for n, text in enumerate(texts))
    return replace(word, senses=(replace(word.senses[0], features=features), *word.senses[1:]))


@pytest.fixture
def search(spanish_workspace):
    words = [
        add_features(make_word("p m1 m2 a1", "hoja"), "es plana", "está verde"),
        make_word("p p a2 m2 p", "banco"),
        make_word("p a1 a1", "Café"),
        make_word("p m1", "barco de vela"),  # not in the lexicon
    ]
    return SearchIndex(spanish_workspace.lexicon, InMemorySource("some", words))


def find_matches(search, query="", **filters):
    return [(hit.form, hit.reason) for hit in search.find_words(query, SearchFilters(**filters))]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (" RATON", [("ratón", MatchReason.EXACT)]),
        ("ratones", [("ratón", MatchReason.INFLECTED)]),
        (
            "cor",
            [
                ("corazón", MatchReason.PREFIX),
                ("cordero", MatchReason.PREFIX),
                ("hoja", MatchReason.DEFINITION),
                ("sierra", MatchReason.DEFINITION),
            ],
        ),
        ("ba", [("banco", MatchReason.PREFIX), ("barco de vela", MatchReason.PREFIX)]),
        ("vela", [("barco de vela", MatchReason.COMPOUND)]),
        ("lengau", [("lengua", MatchReason.MISSPELLED)]),
        (
            "hoja",
            [
                ("hoja", MatchReason.EXACT),
                ("copa", MatchReason.DEFINITION),
                ("sierra", MatchReason.DEFINITION),
            ],
        ),
        ("esta verd", [("hoja", MatchReason.FEATURE)]),
        ("plana verde", []),  # two features
        ("organo sangre", [("corazón", MatchReason.DEFINITION)]),
        ("roedor pantalla", []),  # two senses
        ('"lamina" OR *', []),
    ],
)
def test_find_words_reports_match_reason(search, query, expected):
    assert find_matches(search, query) == expected


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"annotated": True}, "banco, barco de vela, café, hoja"),
        ({"annotated": False, "min_senses": 4}, "copa, corazón"),
        ({"max_senses": 2}, "araña, barco de vela, ratón, sierra"),
        ({"traits": Trait.HOMONYMS}, "banco"),
        ({"traits": Trait.CONDUIT}, "hoja"),
        ({"traits": Trait.METAPHOR | Trait.METONYMY}, "banco, hoja"),
        ({"traits": Trait.METAPHOR, "annotated": False}, ""),
    ],
)
def test_find_words_applies_filters(search, filters, expected):
    assert ", ".join(form for form, _ in find_matches(search, **filters)) == expected


def test_search_results_support_indexing_and_slicing(search):
    hits = search.find_words("hoja")
    assert hits[0] == SearchHit("hoja", 4, True, MatchReason.EXACT)
    assert hits[-1] == SearchHit("sierra", 2, False, MatchReason.DEFINITION)
    assert hits[1:] == list(hits)[1:]
    assert [hits.find_position(form) for form in ("Sierra", "banco", "nada")] == [2, None, None]
    assert search.find_words().find_position("barco de vela") == 2


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(max_size=8) | st.text('acehnor *"-', max_size=5), st.booleans(), st.integers(1, 5))
def test_find_words_with_filters_returns_subsequence(search, query, annotated, min_senses):
    hits = list(search.find_words(query))
    assert len({hit.form for hit in hits}) == len(hits)
    expected = [hit for hit in hits if hit.annotated == annotated and hit.sense_count >= min_senses]
    assert list(search.find_words(query, SearchFilters(annotated, min_senses))) == expected


def test_find_words_supports_non_latin_scripts(tmp_path):
    path = tmp_path / "senses.csv"
    rows = ["首,1,頭と胴をつなぐ部分", "手首,1,腕の先", "Straße,1,Weg", "ручка,1,часть двери"]
    path.write_text("\n".join(["word,id,gloss", *rows, "पत्ता,1,पेड़ का हरा भाग"]), "utf-8")
    project = Workspace.open().project
    set_lexicon(project, read_inventory(path))
    search = SearchIndex(open_lexicon(project))
    assert find_matches(search, "首") == [("首", MatchReason.EXACT), ("手首", MatchReason.COMPOUND)]
    assert find_matches(search, "部分") == [("首", MatchReason.DEFINITION)]
    assert find_matches(search, "strasse") == [("Straße", MatchReason.EXACT)]
    assert find_matches(search, "ДВЕР") == [("ручка", MatchReason.DEFINITION)]
    assert find_matches(search, "पेड़") == [("पत्ता", MatchReason.DEFINITION)]


def test_find_words_on_real_wordnet(real_workspace, chainnet_release):
    search = SearchIndex(real_workspace.lexicon, real_workspace.open_source("chainnet"))
    assert len(search.find_words()) == 117_798
    assert search.find_words("geese")[0] == SearchHit(
        "goose", 3, "goose" in chainnet_release, MatchReason.INFLECTED
    )
    assert search.find_words("giraff")[0].reason is MatchReason.PREFIX
    assert search.find_words("jiraffe")[0].form == "giraffe"
    assert len(search.find_words("", SearchFilters(annotated=True))) == 6500
    assert len(search.find_words("", SearchFilters(traits=Trait.CONDUIT))) == 818
    assert (
        search.find_words("", SearchFilters(traits=Trait.SPLIT)).find_position("birth") is not None
    )
    assert (
        search.find_words("", SearchFilters(traits=Trait.VIRTUAL)).find_position("twin") is not None
    )
    unindexed = SearchIndex(real_workspace.lexicon, chainnet_release)
    assert find_matches(search, "is narrow") == find_matches(unindexed, "is narrow") != []


def test_get_summaries_of_model_source_matches_summarize_words(real_workspace):
    model = real_workspace.open_source("model")
    summaries, forms = model.get_summaries(), [*model.forms()[::40], "head"]
    assert len(summaries) == len(model)
    assert {form: summaries[form] for form in forms} == summarize_words(
        model[form] for form in forms
    )
