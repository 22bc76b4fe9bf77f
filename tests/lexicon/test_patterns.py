from chainkit.chains.model import Label
from chainkit.chains.source import InMemorySource
from chainkit.drawing.styled_text import get_plain_text
from chainkit.lexicon.patterns import Pattern, PatternIndex, count_slippages
from tests.support import make_word
from tests.synthetic_wordnet import make_annotated_word

ANIMAL_TO_FOOD, ANIMAL_TO_HUMAN = Pattern("anm", "fod"), Pattern("anm", "hum")


def test_count_edges_groups_by_direction_and_label(synthetic_workspace):
    words = [
        make_annotated_word("goose"),
        make_annotated_word("fly"),
        make_annotated_word("fly"),
        make_word("p m1", "odd"),
    ]
    patterns = PatternIndex(InMemorySource("mine", words), synthetic_workspace.meta_senses)
    assert patterns.count_edges() == {ANIMAL_TO_FOOD: 2, ANIMAL_TO_HUMAN: 2}
    assert patterns.count_edges([Label.METAPHOR]) == {ANIMAL_TO_HUMAN: 2}
    assert [edge.word.form for edge in patterns.get_edges(ANIMAL_TO_FOOD)] == ["fly", "goose"]
    assert [edge.pattern for edge in patterns.get_word_edges("Goose")] == [
        ANIMAL_TO_FOOD,
        ANIMAL_TO_HUMAN,
    ]
    assert patterns.unmapped_edge_count == 1


def test_count_slippages_sorts_by_word_count(synthetic_workspace):
    words = [
        make_annotated_word("blab", "Has  Wings"),
        make_annotated_word("fly", "has wings"),
        make_annotated_word("goose"),
    ]
    patterns = PatternIndex(InMemorySource("mine", words), synthetic_workspace.meta_senses)
    slippages = count_slippages(patterns.get_edges(ANIMAL_TO_HUMAN))
    assert [
        (slippage.verdict, get_plain_text(slippage.line), word_count)
        for slippage, word_count in slippages
    ] == [
        ("kept", "is small", 3),
        ("lost", "Has Wings", 2),
        ("lost", "has fur", 1),
    ]
    assert count_slippages(patterns.get_edges(ANIMAL_TO_FOOD)) == []


def test_count_edges_on_chainnet_release(real_workspace):
    patterns = PatternIndex(real_workspace.open_source("chainnet"), real_workspace.meta_senses)
    metonymies = patterns.count_edges([Label.METONYMY])
    assert (metonymies[ANIMAL_TO_FOOD], metonymies[ANIMAL_TO_FOOD.reverse]) == (58, 13)
    assert (metonymies[Pattern("fod", "plt")], metonymies[Pattern("plt", "fod")]) == (90, 20)
    assert patterns.count_edges([Label.METAPHOR])[ANIMAL_TO_HUMAN] == 88
    assert patterns.unmapped_edge_count == 0
