import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from msgspec.structs import replace

from chainkit.chains.model import MAX_SENSES, Label
from chainkit.drawing.dot import render_dot
from chainkit.drawing.figure import build_figure
from chainkit.drawing.svg import render_svg
from chainkit.drawing.tikz import render_tikz
from chainkit.errors import ChainkitError
from chainkit.formats.release import read_release
from tests.support import SAMPLES_DIRECTORY, generate_forests, make_word

SPECIAL_CHARACTER_WORD = read_release(SAMPLES_DIRECTORY / "awkward-text.json")["awkward"]
WORDS = [SPECIAL_CHARACTER_WORD, make_word("p m1 a1 a1 m3 p", r"\N }{ %")]


def run_command(*command, directory=None, stdin=None):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    result = subprocess.run(command, cwd=directory, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def remove_whitespace(text):
    return "".join(text.split())


def extract_svg_text(document):
    texts = ElementTree.fromstring(document.encode()).findall(".//{*}text")
    return remove_whitespace("".join(fragment for text in texts for fragment in text.itertext()))


def assert_contains_all_text(text, excluded=()):
    for sense in SPECIAL_CHARACTER_WORD.senses:
        for expected in (sense.definition, *(f.text for f in sense.features if f.text)):
            assert any(part in expected for part in excluded) or remove_whitespace(expected) in text
    assert "model-labelled" in text
    assert r"\N}{%" in text


@settings(max_examples=40)
@given(generate_forests(max_senses=33))
def test_build_figure_has_no_overlaps_and_connects_parents_to_children(word):
    word_figure = build_figure(word)
    boxes = {frame.sense.id: frame.rect for frame in word_figure.boxes}
    lines = [
        pair
        for connector in word_figure.connectors
        for pair in itertools.pairwise(connector.points)
    ]
    for a, b in itertools.combinations(boxes.values(), 2):
        assert a.right < b.left or b.right < a.left or a.bottom < b.top or b.bottom < a.top
    for ((x1, y1), (x2, y2)), box in itertools.product(lines, boxes.values()):
        assert x2 <= box.left or x1 >= box.right or y2 <= box.top or y1 >= box.bottom

    def find_box_at(x, y):
        return next(
            k for k, b in boxes.items() if b.left <= x <= b.right and b.top <= y <= b.bottom
        )

    edges = {
        (find_box_at(*w.points[0]), find_box_at(*w.points[-1]), w.role)
        for w in word_figure.connectors
    }
    assert edges == {(s.parent, s.id, s.label) for s in word.senses if s.parent}
    for connector in word_figure.connectors:
        is_horizontal = connector.points[-2][1] == connector.points[-1][1]
        assert is_horizontal == (connector.role == Label.METONYMY)


def test_render_svg_preserves_special_characters():
    assert_contains_all_text(extract_svg_text(render_svg(WORDS)))


def test_render_svg_replaces_characters_forbidden_in_xml():
    assert extract_svg_text(render_svg([make_word("p", "a\x00\uffffb")])).startswith("a␀\ufffdb")


def test_renderers_omit_model_labelled_for_human_annotator():
    for render in (render_svg, render_dot, render_tikz):
        assert "model-labelled" not in render([make_word("p m1", annotator="ana")])


def test_render_dot_output_has_all_text_and_edges_in_graphviz():
    assert_contains_all_text(extract_svg_text(run_command("dot", "-Tsvg", stdin=render_dot(WORDS))))
    assert run_command("dot", "-Tplain", stdin=render_dot(WORDS)).count("\nedge ") == 6


def test_render_dot_output_of_published_words_has_all_edges_in_graphviz(chainnet_release):
    words = [word for word in chainnet_release if len(word.senses) > 6][:40]
    edges = sum(sense.parent is not None for word in words for sense in word.senses)
    assert run_command("dot", "-Tplain", stdin=render_dot(words)).count("\nedge ") == edges


def test_render_tikz_output_compiles_and_preserves_text(tmp_path):
    (tmp_path / "chains.tex").write_text(render_tikz(WORDS), "utf-8")
    run_command("kpsewhich", "standalone.cls")
    run_command(
        "pdflatex", "-halt-on-error", "-no-shell-escape", "chains.tex", directory=tmp_path, stdin=""
    )
    text = remove_whitespace(
        run_command("pdftotext", "-raw", "chains.pdf", "-", directory=tmp_path)
    )
    assert_contains_all_text(text, excluded=["静"])
    assert "[U+9759]" in text


def test_render_tikz_rejects_figure_over_size_limit():
    word = make_word(" ".join(["p", *(f"a{n}" for n in range(1, MAX_SENSES))]))
    with pytest.raises(ChainkitError, match="Export it as SVG"):
        render_tikz([word])


def test_renderers_draw_virtual_senses_dashed():
    word = make_word("p a1")
    word = replace(word, senses=(word.senses[0], replace(word.senses[1], virtual=True)))
    for render in (render_svg, render_dot, render_tikz):
        assert render([word]).count("dash") == 1
