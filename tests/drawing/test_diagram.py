"""Tests that parse the rendered characters of a diagram back into senses and edges."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len

from chainkit.chains import edits
from chainkit.chains.label_names import LAY_NAMES
from chainkit.chains.model import MAX_SENSES, Label
from chainkit.drawing.diagram import Diagram
from chainkit.drawing.styled_text import get_plain_text
from tests.support import generate_forests, make_word

OFFSETS = {"u": (0, -1), "d": (0, 1), "l": (-1, 0), "r": (1, 0)}
OPPOSITE = dict(zip("udlr", "durl", strict=True))
CONNECTIONS = {
    "│": "ud",
    "─": "lr",
    "╮": "ld",
    "╰": "ur",
    "├": "udr",
    "┬": "lrd",
    "▶": "lr",
}


def render_text(word, width, height=30, **options):
    return "\n".join(map(get_plain_text, Diagram(word, width, height, **options).render_lines()))


def parse_diagram(lines):
    """Return the sense ids and the (parent, child, direction) edges that `lines` draw.

    Assert that the boxes and connectors are well formed.
    """
    cells, owners = {}, {}
    for y, line in enumerate(lines):
        x = 0
        for span in line:
            for character in span.text:
                for _ in range(cell_len(character)):
                    cells[x, y], owners[x, y] = character, span.sense
                    x += 1
    boxes = {}
    for point, sense in owners.items():
        boxes.setdefault(sense, []).append(point)
    connector_cells = {point for point in boxes.pop(None, []) if cells[point] != " "}

    edges, visited = set(), set()
    for sense, points in boxes.items():
        (left, top), (right, bottom) = points[0], points[-1]
        assert len(points) == (right - left + 1) * (bottom - top + 1), f"{sense} is not a rectangle"
        assert cells[left, top] in "╭┏" and cells[right, top] in "╮┓"
        assert cells[left, bottom] in "╰┗" and cells[right, bottom] in "╯┛"
        stack = [((x, bottom), "d") for x in range(left, right) if cells[x, bottom] in "┬┯"]
        stack += [((right, y), "r") for y in range(top, bottom) if cells[right, y] in "├┠"]
        while stack:
            (x, y), direction = stack.pop()
            point = (x + OFFSETS[direction][0], y + OFFSETS[direction][1])
            if owners.get(point) is not None:
                assert "▼" in cells[point] if direction == "d" else cells[x, y] == "▶"
                edges.add((sense, owners[point], direction))
            else:
                assert OPPOSITE[direction] in CONNECTIONS[cells[point]], (
                    f"a line from {sense} breaks at {point}"
                )
                assert point not in visited, f"two lines cross at {point}"
                visited.add(point)
                stack += [
                    (point, next_direction)
                    for next_direction in CONNECTIONS[cells[point]]
                    if next_direction != OPPOSITE[direction]
                ]
    assert visited == connector_cells, "a connector is not attached to a box"
    return set(boxes), edges


def assert_diagram_matches(word, width, height=30, **options):
    diagram = Diagram(word, width, height, **options)
    lines = diagram.render_lines(word.senses[0].id)
    assert max(cell_len(get_plain_text(line)) for line in lines) <= width
    if diagram.box_layout is None:
        assert {line[0].sense for line in lines} == {sense.id for sense in word.senses}
        return
    sense_ids, edges = parse_diagram(lines)
    assert sense_ids == {sense.id for sense in word.senses}
    assert edges == {
        (sense.parent, sense.id, "r" if sense.label is Label.METONYMY else "d")
        for sense in word.senses
        if sense.parent
    }


def test_diagram_draws_metaphors_below_and_metonyms_to_the_right():
    assert render_text(make_word("p m1 a1 m1 a1"), 30).splitlines() == [
        "┏━━━┓            ╭───╮",
        "┃ 1 ┠──────────┬▶│ 3 │",
        "┗━┯━┛          │ ╰───╯",
        "  ├───────╮    │ ╭───╮",
        "╭─▼─╮   ╭─▼─╮  ╰▶│ 5 │",
        "│ 2 │   │ 4 │    ╰───╯",
        "╰───╯   ╰───╯",
    ]


@settings(max_examples=60)
@given(generate_forests(max_senses=33), st.integers(20, 200), st.integers(5, 60))
def test_diagram_draws_exactly_the_edges_of_any_forest(word, width, height):
    assert_diagram_matches(word, width, height, marks={"1": "✓"})


@settings(max_examples=25)
@given(generate_forests(33, 33), st.sampled_from([31, 56, 110]))
def test_diagram_draws_any_forest_of_33_senses(word, width):
    assert_diagram_matches(word, width)


def test_diagram_draws_every_published_word(chainnet_release):
    """Words with equal forests differ only in text, so each is tested at one of three widths."""
    for index, word in enumerate(chainnet_release):
        assert_diagram_matches(word, (31, 54, 104)[index % 3], 14)


@pytest.mark.parametrize("code", "ma")
def test_diagram_draws_chain_of_max_senses(code):
    assert_diagram_matches(
        make_word(" ".join(["p", *(f"{code}{n}" for n in range(1, MAX_SENSES))])), 80
    )


@given(
    st.lists(
        st.text("静か語 naïve\u0301🙂\t\n\x1b[]x", max_size=90).map(lambda text: f"x{text}"),
        min_size=3,
        max_size=3,
    ),
    st.integers(40, 120),
)
@settings(max_examples=40)
def test_diagram_aligns_wide_combining_and_control_characters(definitions, width):
    word = make_word("p m1 a1")
    senses = (replace(s, definition=d) for s, d in zip(word.senses, definitions, strict=True))
    word = replace(word, senses=tuple(senses))
    assert_diagram_matches(word, width)
    assert "\x1b" not in render_text(word, width)


@given(st.lists(st.tuples(st.sampled_from("pma-"), st.integers(0, 7)), min_size=1, max_size=6))
def test_diagram_of_invalid_word_shows_all_senses_and_no_false_edges(codes):
    word = make_word(" ".join(f"{label}{parent or ''}" for label, parent in codes))
    sense_ids, edges = parse_diagram(Diagram(word, 140).render_lines())
    assert sense_ids == {sense.id for sense in word.senses}
    parent_by_child = {child: parent for parent, child, _ in edges}
    for sense in word.senses:
        if sense.id in parent_by_child:
            assert parent_by_child[sense.id] == sense.parent
        elif sense.parent:
            assert f"extends {sense.parent}" in render_text(word, 140) or "!" in render_text(
                word, 140
            )


def test_diagram_falls_back_to_ids_then_outline_as_width_decreases():
    word = make_word("p a1 a2")
    assert "sense 3 of word" in render_text(word, 100)
    assert "sense" not in render_text(word, 31) and "│  3  │" in render_text(word, 31)
    assert render_text(word, 18).splitlines()[1].startswith("╰─▶ 2 metonymy")


def test_diagram_truncates_long_gloss_and_omits_examples():
    word = make_word("p")
    long_sense = replace(word.senses[0], definition="[syn] " + "word " * 60 + 'end, e.g. "example"')
    text = render_text(replace(word, senses=(long_sense,)), 60)
    assert "…" in text and "syn" not in text and "example" not in text


def test_diagram_shows_tags_and_marks_in_plain_text():
    word = edits.split_sense(make_word("p m1 m2"), "1", "literal", "figurative")
    word = edits.attach(edits.add_virtual_sense(word, "missing"), "V1", Label.METONYMY, "1A")
    word = edits.set_sense_known(word, "3", False)
    text = render_text(word, 120, terms=LAY_NAMES, marks={"3": "≠"})
    for expected_text in (
        "┏━━ 1A core",
        "split",
        "╭╌╌ V1 association",
        "virtual",
        "conduit",
        "unknown",
        "≠",
    ):
        assert expected_text in text


def test_diagram_shows_probabilities_at_every_width():
    word = make_word("p m1")
    sense_with_probabilities = replace(
        word.senses[1], label_probability=0.91, edge_probability=0.74
    )
    word = replace(word, senses=(word.senses[0], sense_with_probabilities))
    assert "metaphor 91%" in render_text(word, 80) and "link 74%" in render_text(word, 80)
    assert "2 74%" in render_text(word, 31)


def test_render_lines_shows_selected_sense_in_reverse_video():
    for width in (31, 80):
        lines = Diagram(make_word("p m1"), width).render_lines("2")
        assert {s.sense for line in lines for s in line if "reverse" in s.style} == {"2"}
