"""TikZ output. Each picture is self-contained, so it can be pasted into another document."""

import re
from collections.abc import Iterable, Iterator

from chainkit.chains.model import Word
from chainkit.drawing import captions
from chainkit.drawing.figure import (
    FILL_COLORS,
    FONT_SIZE,
    LINE_HEIGHT,
    STROKE_COLORS,
    build_figure,
    get_color_role,
    get_stroke_width,
)
from chainkit.drawing.styled_text import Span
from chainkit.errors import ChainkitError

MAX_SIZE_POINTS = 16_000
"""TeX's maximum dimension is just under 16,384 points."""

_PREAMBLE = r"""% !TeX program = lualatex
% pdfLaTeX is sufficient for text in the Latin alphabet. A picture needs only \usepackage{tikz}.
\documentclass[tikz,border=4pt]{standalone}
\usepackage{iftex}
\ifluatex
  \usepackage{fontspec}
  % Whichever of these fonts are installed supply the characters that Latin Modern lacks.
  \def\fallbacks{}
  \newcommand\fallback[1]{\IfFontExistsTF{#1}{\edef\fallbacks{\fallbacks "#1:mode=harf;",}}{}}
  \fallback{Noto Sans} \fallback{DejaVu Sans} \fallback{Noto Sans CJK SC}
  \fallback{Arial Unicode MS} \fallback{Noto Color Emoji} \fallback{Segoe UI Emoji}
  \directlua{luaotfload.add_fallback("others", {\fallbacks})}
  \setsansfont{Latin Modern Sans}[RawFeature={fallback=others}]
\else\ifpdftex
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
  % A character that pdfLaTeX cannot set shows as its code point.
  \newcommand\unset[2]{\ifcsname u8:\detokenize{#1}\endcsname\else
    \DeclareUnicodeCharacter{#2}{\PackageWarning{chainkit}{U+#2 needs LuaLaTeX}{\tiny[U+#2]}}\fi}"""

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "{}$&#%_"}
    | {
        character: f"\\text{name}{{}}"
        for character, name in {
            "\\": "backslash",
            "~": "asciitilde",
            "^": "asciicircum",
            "`": "asciigrave",
            "'": "quotesingle",
            '"': "quotedbl",
            "<": "less",
            ">": "greater",
            "|": "bar",
        }.items()
    }
)
_COMMANDS = {"bold": "textbf", "italic": "textit", "underline": "changed", "strike": "lost"}
_FONT = rf"\sffamily\fontsize{{{FONT_SIZE}}}{{{LINE_HEIGHT}}}\selectfont"
_DEFINITIONS = (
    r"\def\changed#1{\underline{\smash{#1}}}",
    r"\def\lost#1{\sbox0{#1}\rlap{\rule[.5ex]{\wd0}{.3pt}}\usebox0}",
    *(rf"\definecolor{{{role}}}{{HTML}}{{{color}}}" for role, color in STROKE_COLORS.items()),
    *(rf"\definecolor{{{role}fill}}{{HTML}}{{{color}}}" for role, color in FILL_COLORS.items()),
)


def render_tikz(words: Iterable[Word]) -> str:
    """Return a standalone LaTeX document with one page for each of `words`.

    Raise `ChainkitError` if a figure exceeds `MAX_SIZE_POINTS`.
    """
    pictures = "\n".join(line for word in words for line in _render_picture(word))
    non_ascii_characters = sorted(
        character for character in set(pictures) if not character.isascii()
    )
    return "\n".join(
        [
            _PREAMBLE,
            *(
                rf"  \unset{{{character}}}{{{ord(character):04X}}}"
                for character in non_ascii_characters
            ),
            r"\fi\fi",
            r"\begin{document}",
            pictures,
            "\\end{document}\n",
        ]
    )


def _render_picture(word: Word) -> Iterator[str]:
    word_figure = build_figure(word)
    if max(word_figure.width, word_figure.height) > MAX_SIZE_POINTS:
        raise ChainkitError(
            f"Cannot draw “{word.form}” in TikZ",
            f"It exceeds TeX's size limit of {MAX_SIZE_POINTS:,} points. Export it as SVG.",
        )
    yield r"\begin{tikzpicture}[x=1pt, y=-1pt, >=latex, every node/.style={anchor=base west,"
    yield rf"    inner sep=0pt, font={_FONT}}}]"
    yield from (f"  {definition}" for definition in _DEFINITIONS)
    for points, role in word_figure.connectors:
        path = " -- ".join(f"({x},{y})" for x, y in points)
        yield rf"  \draw[{role}, line width=0.8pt, ->] {path};"
    for (left, top, right, bottom), sense in word_figure.boxes:
        role = captions.get_style_role(sense)
        yield (
            rf"  \draw[{role}, fill={role}fill, line width={get_stroke_width(sense)}pt,"
            " rounded corners=3pt"
            f"{', dashed' if sense.virtual else ''}] ({left},{top}) rectangle ({right},{bottom});"
        )
    for left, baseline, line in word_figure.text_lines:
        yield rf"  \node at ({left},{baseline}) {{{''.join(map(_render_span, line))}}};"
    yield r"\end{tikzpicture}"


def escape_tex(text: str) -> str:
    """Escape `text` so that TeX typesets it literally."""
    # A kern prevents the ligatures -- and ,,.
    return re.sub(r"([-,])(?=\1)", r"\1\\kern0pt", text.translate(_ESCAPES))


def _render_span(span: Span) -> str:
    # TeX would drop a space after a change of color.
    text = re.sub("^ ", r"\\ ", escape_tex(span.text))
    for name in span.style.split():
        if command := _COMMANDS.get(name):
            text = rf"\{command}{{{text}}}"
    return rf"\textcolor{{{role}}}{{{text}}}" if (role := get_color_role(span)) else text
