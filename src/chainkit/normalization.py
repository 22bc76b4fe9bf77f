"""Normalization of typed or pasted text, for search, tagging and ranking.

It keeps letter case and accents. `text.normalize_form`, which identifies a stored word,
does not use it.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

WordPredicate = Callable[[str], bool]
"""Whether a lowercase string is a word. It decides whether `tempera- ture` is joined."""
_Rule = tuple[re.Pattern[str], Callable[[re.Match[str]], str]]

HYPHENS = "-\u058a\u05be\u1806\u2010\u2011\u2012\u2043\u2212\u2e17\ufe63\uff0d"
SOFT_HYPHEN = "\u00ad"
MAX_FRAGMENT_LENGTH = 60

_REPLACEMENTS = dict.fromkeys(HYPHENS, "-") | dict.fromkeys("\u2019\u02bc\uff07", "'")
_REPLACEMENTS |= {"…": "...", "\u2028": "\n", "\u2029": "\n", "\x85": "\n"}
_SOFT_BREAK = re.compile(rf"{SOFT_HYPHEN}\s+(?=[^\W\d_])")
_SPECIAL_CHARACTER = re.compile(r"[^\t-\r\x1c-\x7e]")
_INNER_APOSTROPHE = re.compile(r"(?<=[^\W_])[`´‘‛′](?=[^\W_])|(?<=s)[´′]")
_INNER_EN_DASH = re.compile(r"(?<=[^\W_])–(?=[^\W_])")
_HYPHEN_BREAK = re.compile(r"(?<=[^\W_])-\s+(?=([^\W_]+))")
_LAST_FRAGMENT = re.compile(r"[^\W_]+\Z")
_AFTER_SUSPENDED_HYPHEN = frozenset(("and", "or", "nor", "to"))


class NormalizedText(NamedTuple):
    """`text[i]` comes from the characters `starts[i]:ends[i]` of the original text."""

    text: str
    starts: list[int]
    ends: list[int]

    def to_original_span(self, start: int, end: int) -> tuple[int, int]:
        """Map the non-empty span `text[start:end]` to offsets in the original text."""
        return self.starts[start], self.ends[end - 1]

    def to_normalized_span(self, start: int, end: int) -> tuple[int, int]:
        """Map the offsets `start` and `end` in the original text to offsets in `text`."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)


def normalize_text(text: str, is_word: WordPredicate | None = None) -> str:
    """Return `text` in NFC, with ASCII hyphens, apostrophes and spaces.

    Ligatures are expanded and invisible characters are removed. A word that was hyphenated at a
    line end is rejoined, without the hyphen if `is_word` accepts the result.
    """
    for pattern, replace in _get_rules(text, is_word):
        text = pattern.sub(replace, text)
    return text


def normalize_with_offsets(text: str, is_word: WordPredicate | None = None) -> NormalizedText:
    """Apply `normalize_text` to `text` with `is_word`, and record each character's original
    offsets.
    """
    starts, ends = list(range(len(text))), list(range(1, len(text) + 1))
    for pattern, replace in _get_rules(text, is_word):
        for match in reversed(list(pattern.finditer(text))):
            start, end = match.span()
            if (replacement := replace(match)) != match[0]:
                starts[start:end] = [starts[start]] * len(replacement)
                ends[start:end] = [ends[end - 1]] * len(replacement)
                text = text[:start] + replacement + text[end:]
    return NormalizedText(text, starts, ends)


@cache
def get_combining_marks() -> str:
    r"""Return the combining marks of all scripts, which `\w` does not match."""
    characters = map(chr, range(0x300, 0x20000))
    return "".join(c for c in characters if unicodedata.category(c)[0] == "M")


def _get_rules(text: str, is_word: WordPredicate | None) -> Iterator[_Rule]:
    yield _SOFT_BREAK, lambda _: ""
    yield _SPECIAL_CHARACTER, lambda match: _normalize_character(match[0])
    if not text.isascii() and any(unicodedata.category(c)[0] == "M" for c in text):
        yield _compile_cluster_pattern(), lambda match: unicodedata.normalize("NFC", match[0])
    yield _INNER_APOSTROPHE, lambda _: "'"
    yield _INNER_EN_DASH, lambda _: "-"
    yield _HYPHEN_BREAK, partial(_resolve_hyphen_break, is_word)


@cache
def _compile_cluster_pattern() -> re.Pattern[str]:
    return re.compile(f".[{get_combining_marks()}]+")


@lru_cache(1 << 12)
def _normalize_character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    category = unicodedata.category(character)
    is_variation_selector = unicodedata.name(character, "").startswith("VARIATION SELECTOR")
    if category in ("Cc", "Cf") or is_variation_selector or character == "\u034f":
        return ""
    # NFKC of other characters would merge symbols into words, as in `Coke™` and `m²`.
    is_full_width = unicodedata.east_asian_width(character) == "F"
    is_compatible = category in ("Lu", "Ll", "Lt", "Zs") or is_full_width
    return unicodedata.normalize("NFKC" if is_compatible else "NFC", character)


def _resolve_hyphen_break(is_word: WordPredicate | None, match: re.Match[str]) -> str:
    """Return the replacement for a hyphen and the whitespace that follows it."""
    prefix = match.string[max(0, match.start() - MAX_FRAGMENT_LENGTH) : match.start()]
    left, right = _LAST_FRAGMENT.findall(prefix)[0], match[1]
    is_line_end = "\n" in match[0] or "\r" in match[0]
    is_suspended = right in _AFTER_SUSPENDED_HYPHEN  # `pre- and post-war`
    if is_word and (is_line_end or not is_suspended):
        if is_word(f"{left}{right}".lower()):
            return ""
        if is_word(f"{left}-{right}".lower()):
            return "-"
    return "-" if is_line_end and not is_suspended else match[0]
