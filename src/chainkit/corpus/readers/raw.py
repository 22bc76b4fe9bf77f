"""Sentence splitting and tokenization of raw English text, streamed in bounded chunks."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path

from chainkit.corpus.readers.lines import iter_line_chunks
from chainkit.corpus.sentences import Sentence, Token
from chainkit.errors import make_read_error
from chainkit.normalization import (
    HYPHENS,
    SOFT_HYPHEN,
    WordPredicate,
    get_combining_marks,
    normalize_text,
)

MAX_TOKENS = 120
"""A sentence is split after this many tokens, even without a terminator."""
MAX_WORD_CHARACTERS = 200
CHUNK_CHARACTERS = 1 << 16
UNKNOWN_TOKEN = "<unk>"
"""WikiText's placeholder for an out-of-vocabulary word."""

_PARAGRAPH_BREAK = ""
_WORD = re.compile(rf"\S{{1,{MAX_WORD_CHARACTERS}}}")
_WIKITEXT_JOINERS = {"@-@": "-", "@.@": ".", "@,@": ","}
_LINE_BREAK = "\n"
_HYPHENS = (*HYPHENS, SOFT_HYPHEN)
# ANSI escape sequences for colors, cursor movement, hyperlinks and window titles.
_ANSI_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|\([B0])")
_ABBREVIATIONS = (
    "Mr|Mrs|Ms|Messrs|Dr|Prof|Rev|Gen|Col|Capt|Lt|Sgt|Sen|Rep|Gov|St|Mt|Jr|Sr|Inc|Ltd|Co|Corp|"
    "Jan|Feb|Aug|Sept|Oct|Nov|Dec|Fig|Vol|vs|cf|pp|al"
)
_CLITIC = r"(?i:n't|'(?:s|re|ve|ll|d|m))(?![^\W_])"
_MAX_HEADING_CHARACTERS = 60
_FUNCTION_WORD = re.compile(r"an?|the|and|but|n?or|as|at|by|for|from|in|of|on|to|with|that|is|was")
_SENTENCE_TERMINATORS = frozenset(".!?")
_CLOSING_PUNCTUATION = frozenset([*")]}”»'", "''"])


def read_raw_text(path: Path, is_word: WordPredicate | None = None) -> Iterator[Sentence]:
    """Yield the sentences of the text file `path`.

    A sentence ends at `.`, `?`, `!`, a blank line or a heading. Its id is the file name and the
    sentence number: `moby.txt.12`. `is_word` decides whether to remove a hyphen at a line end.
    """
    for number, words in enumerate(_split_sentences(_iter_tokens(path, is_word)), start=1):
        yield Sentence(tuple(map(Token, words)), f"{path.name}.{number}")


def tokenize_text(text: str, is_word: WordPredicate | None = None) -> list[str]:
    """Tokenize `text` in approximately Penn Treebank style: `do`, `n't`, `well-known`, `U.S.`

    `is_word` decides whether to remove a hyphen at a line end.
    """
    if text.isascii() and text.isalpha():
        return [text]
    text = normalize_text(text, is_word)
    return _compile_token_pattern(text.isascii()).findall(text)


@cache
def _compile_token_pattern(is_ascii: bool) -> re.Pattern[str]:
    # Superscript digits are footnote markers or exponents, and not part of the word.
    letters = r"[^\W_]+" if is_ascii else rf"(?:[^\W_¹²³⁰⁴-⁹]|[{get_combining_marks()}])+"
    return re.compile(
        rf"""{UNKNOWN_TOKEN}
        | (?:https?://|www\.)\S*[\w/]
        | (?:[A-Za-z]\.){{2,}} | (?:{_ABBREVIATIONS}|[A-HJ-Z])\.(?!\.)
        | \d+(?:[.,:]\d+)+
        | {_CLITIC} | {letters}?(?={_CLITIC})
        | {letters}(?:(?!{_CLITIC})(?:'-|[-'&]){letters})*
        | \.+ | -+ | `` | '' | \S""",
        re.VERBOSE,
    )


def _split_sentences(tokens: Iterator[str]) -> Iterator[list[str]]:
    sentence: list[str] = []
    terminator = None
    for token in tokens:
        is_closing = token in _CLOSING_PUNCTUATION or (
            token == '"' and sentence.count('"') % 2 == 1
        )
        is_trailing = is_closing or token in _SENTENCE_TERMINATORS
        # A lowercase word continues the sentence after ? or !, as in: "Why?" she asked.
        is_continuation = (
            is_trailing or token in (",", ";") or (terminator != "." and token[:1].islower())
        )
        if sentence and (
            token == _PARAGRAPH_BREAK
            or len(sentence) == MAX_TOKENS
            or (terminator and not is_continuation)
        ):
            yield sentence
            sentence = []
        if token != _PARAGRAPH_BREAK:
            sentence.append(token)
        terminator = (
            token
            if token in _SENTENCE_TERMINATORS
            else terminator
            if is_closing and sentence[1:]
            else None
        )
    if sentence:
        yield sentence


def _iter_tokens(path: Path, is_word: WordPredicate | None) -> Iterator[str]:
    """Yield the tokens of `path`, rejoining WikiText's `well @-@ known`. A word that ends in a
    hyphen is tokenized together with the next, which may be its continuation.
    """
    pending, is_joining, separator = _PARAGRAPH_BREAK, False, " "
    for word in _separate_headings(_iter_words(path)):
        if word == _LINE_BREAK:
            separator = word
            continue
        if word in _WIKITEXT_JOINERS and 0 < len(pending) < MAX_WORD_CHARACTERS:
            pending, is_joining = pending + _WIKITEXT_JOINERS[word], True
        elif is_joining and word:
            pending, is_joining = pending + word, False
        elif word and pending.endswith(_HYPHENS) and len(pending) < MAX_WORD_CHARACTERS:
            pending += separator + word
        else:
            yield from tokenize_text(pending, is_word) if pending else [_PARAGRAPH_BREAK]
            pending, is_joining = word, False
        separator = " "
    yield from tokenize_text(pending, is_word)


def _separate_headings(words: Iterator[str]) -> Iterator[str]:
    """Replace the `_LINE_BREAK` after a heading (a paragraph's first line) with
    `_PARAGRAPH_BREAK`."""
    while first_line := _read_line(words, _MAX_HEADING_CHARACTERS):
        next_line = []
        if first_line[-1] == _LINE_BREAK:
            next_line = _read_line(words, 3 * _MAX_HEADING_CHARACTERS)
            if _is_heading(first_line[:-1], next_line):
                first_line[-1] = _PARAGRAPH_BREAK
        yield from first_line
        yield from next_line
        if (next_line or first_line)[-1] != _PARAGRAPH_BREAK:
            yield from takewhile(lambda word: word != _PARAGRAPH_BREAK, words)
            yield _PARAGRAPH_BREAK


def _read_line(words: Iterator[str], max_length: int) -> list[str]:
    """Consume `words` through the next break, or until the line exceeds `max_length` characters."""
    line, length = [], 0
    for word in words:
        line.append(word)
        length += len(word) + 1
        if word in (_PARAGRAPH_BREAK, _LINE_BREAK) or length > max_length:
            break
    return line


def _is_heading(line: list[str], next_line: list[str]) -> bool:
    """Wrapping breaks a line only where the next word does not fit, so a wrapped line with
    that word appended is never much shorter than the line after it."""
    return (
        bool(next_line)
        and not line[0][0].islower()
        and line[-1][-1].isalnum()
        and not _FUNCTION_WORD.fullmatch(line[-1])
        and next_line[0].lstrip("\"“'‘")[:1].isupper()
        and 2 * len(" ".join([*line, next_line[0]])) < len(" ".join(next_line))
    )


def _iter_words(path: Path) -> Iterator[str]:
    """Yield whitespace-separated words, with `_PARAGRAPH_BREAK` for each blank line and
    `_LINE_BREAK` after every other line.
    """
    partial_word, is_blank = "", True
    for line_number, chunk in iter_line_chunks(path, CHUNK_CHARACTERS):
        if "\0" in chunk:
            raise make_read_error(
                path, "It is not plain text. Save the file as UTF-8 text.", line_number
            )
        text = _ANSI_ESCAPE.sub("", partial_word + chunk)
        words = _WORD.findall(text)
        is_blank = is_blank and not any(word.isalnum() or normalize_text(word) for word in words)
        partial_word = words.pop() if text[-1:].strip() else ""
        yield from words
        if chunk[-1] == "\n":
            yield _PARAGRAPH_BREAK if is_blank else _LINE_BREAK
            is_blank = True
    if partial_word:
        yield partial_word
