import networkx
from hypothesis import given

from chainkit.chains import edits
from chainkit.chains.model import Label
from chainkit.chains.rules import check
from chainkit.chains.strip import strip
from tests.support import generate_forests, make_word


def list_attachments(word):
    return [(sense.id, sense.label, sense.parent) for sense in word.senses]


@given(generate_forests())
def test_graph_has_one_tree_per_prototype(word):
    graph = word.graph()
    assert networkx.is_branching(graph)
    trees = {frozenset(tree) for tree in networkx.weakly_connected_components(graph)}
    assert trees == {frozenset(s.id for s in cluster) for cluster in word.clusters}
    assert len(trees) == len(word.prototypes)


@given(generate_forests())
def test_walk_yields_parents_before_children(word):
    visited = []
    for depth, sense in word.walk():
        assert sense.parent is None or sense.parent in visited
        assert depth == len(word.chain(sense)) - 1
        visited.append(sense.id)
    assert sorted(visited) == sorted(sense.id for sense in word.senses)


def test_walk_terminates_on_cycle():
    assert [sense.id for _, sense in make_word("p m3 m2").walk()] == ["1", "2", "3"]


def test_conduits_are_parents_of_edges_outside_default_rules():
    assert make_word("p a1 m2").conduits == set()
    assert make_word("p a1 a2 m1 m4 m1 a6").conduits == {"2", "4", "6"}


def test_strip_reattaches_across_virtual_senses_and_merges_halves():
    word = edits.add_virtual_sense(make_word("p a1 -"), "a missing link")
    word = edits.split_sense(word, "2", "literal", "figurative")
    word = edits.attach(word, "V1", Label.METONYMY, "2B")
    word = edits.attach(word, "3", Label.METAPHOR, "V1")
    assert list_attachments(strip(word)) == list_attachments(make_word("p a1 m2"))


def test_conduits_and_strip_match_release_counts(chainnet_release):
    stripped = [strip(word) for word in chainnet_release]
    assert sum(bool(word.conduits) for word in chainnet_release) == 818
    assert sum(len(word.senses) for word in stripped) == 22_172
    assert not any(check(word) for word in stripped)
