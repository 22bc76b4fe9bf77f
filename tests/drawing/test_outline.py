from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from chainkit.chains import edits
from chainkit.chains.model import Verdict
from chainkit.drawing.outline import render_outline
from chainkit.drawing.slippage import render_slippage
from chainkit.drawing.styled_text import Span, get_plain_text, render_ansi, wrap_line
from tests.support import generate_forests, make_word


def make_leaf_word():
    word = make_word("p m1")
    for feature in ("is flat", "is part of a plant", "is green", "rustles"):
        word = edits.add_feature(word, "1", feature)
    flat, part, green, _ = (feature.id for feature in word.sense("1").features)
    word = edits.judge_feature(word, "2", flat, Verdict.KEPT)
    word = edits.judge_feature(word, "2", part, Verdict.MODIFIED, "is part of a bound book")
    word = edits.judge_feature(word, "2", green, Verdict.LOST)
    return edits.add_feature(word, "2", "has print")


def test_render_outline_nests_senses_under_parents():
    assert [get_plain_text(line) for line in render_outline(make_word("p m1 a2 a1 p"), 60)] == [
        "1 prototype  sense 1 of word",
        "├─▼ 2 metaphor (conduit)  sense 2 of word",
        "│   ╰─▶ 3 metonymy  sense 3 of word",
        "╰─▶ 4 metonymy  sense 4 of word",
        "",
        "5 prototype  sense 5 of word",
    ]


@settings(max_examples=40)
@given(generate_forests(max_senses=33), st.integers(20, 90))
def test_render_outline_fits_width_without_truncating_definitions(word, width):
    lines = render_outline(word, width)
    assert max(cell_len(get_plain_text(line)) for line in lines) <= width
    for sense in word.senses:
        sense_texts = (
            s.text for line in lines for s in line if s.sense == sense.id and not s.style
        )
        assert "".join("".join(sense_texts).split()) == "".join(sense.definition.split())


def test_render_outline_names_parent_beyond_max_indent_depth():
    lines = render_outline(make_word("p m1 m2 m3 m4 m5 m6 m7 m8"), 43, detail="glosses")
    assert "9 metaphor (of 8)" in get_plain_text(lines[-1])


def test_render_slippage_shows_symbol_and_name_of_each_verdict():
    word = make_leaf_word()
    assert [get_plain_text(line) for line in render_slippage(word, word.sense("2"), 80)] == [
        "= kept      is flat",
        "~ modified  is part of a plant → is part of a bound book",
        "× lost      is green",
        "? unjudged  rustles",
        "+ new       has print",
    ]


def test_render_slippage_underlines_only_changed_words():
    word = make_leaf_word()
    spans = [span for line in render_slippage(word, word.sense("2"), 80) for span in line]
    assert [span.text for span in spans if "underline" in span.style] == ["plant", "bound book"]


@given(st.text("ab 語\u0301", max_size=60), st.integers(2, 20))
def test_wrap_line_fits_width_and_preserves_text(text, width):
    rows = [get_plain_text(row) for row in wrap_line([Span(" ".join(text.split()))], width)]
    assert all(cell_len(row) <= width for row in rows)
    assert "".join(rows).replace(" ", "") == text.replace(" ", "")


def test_render_ansi_keeps_attributes_without_color():
    line = [Span("coast", "modified underline"), Span("!")]
    assert render_ansi(line) == "\x1b[33;4mcoast\x1b[0m!"
    assert render_ansi(line, color=False) == "\x1b[4mcoast\x1b[0m!"
