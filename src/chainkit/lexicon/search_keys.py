"""Search key normalization, term extraction and fuzzy matching."""

__lazy_modules__ = ["rapidfuzz", "rapidfuzz.distance"]

import re
import unicodedata
from collections.abc import Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

from chainkit.normalization import normalize_text
from chainkit.text import normalize_form

# The canonical combining classes of marks that writers may omit: overlays, the nukta, Hebrew,
# Arabic and Syriac points, and accents. Indic and Thai vowels and kana voicing distinguish words.
_ACCENT_CLASSES = frozenset((1, 7, *range(10, 37), *range(200, 241)))
_ASCII_EQUIVALENTS = str.maketrans(
    dict(zip("øłđħı", "oldhi", strict=True))
    | dict.fromkeys("‘ʻ\u05f3", "'")
    | {"æ": "ae", "œ": "oe", "–": "-", "\u05f4": '"', "\u0640": ""}
)
# Scripts written without spaces: Thai, Lao, kana and Han. Each of their characters is a term.
_UNSPACED_SCRIPTS = "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"
_ASCII_SEPARATOR_TABLE = bytes(c if chr(c).isalnum() else 32 for c in range(256))


def make_search_key(text: str) -> str:
    """Normalize `text` and remove case and accents, so that `raton` matches `Ratón`."""
    if not (text.isascii() and text.replace(" ", "").isalnum()):
        text = normalize_text(text)
    text = normalize_form(text)
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    unaccented = "".join(c for c in decomposed if unicodedata.combining(c) not in _ACCENT_CLASSES)
    return unicodedata.normalize("NFC", unaccented).translate(_ASCII_EQUIVALENTS)


def extract_terms(text: str) -> list[str]:
    """Split `text` into normalized terms for full-text search."""
    if text.isascii():
        return text.lower().encode().translate(_ASCII_SEPARATOR_TABLE).decode().split()
    spaced = re.sub(_UNSPACED_SCRIPTS, r" \g<0> ", make_search_key(text))
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in spaced).split()


def find_fuzzy_matches(query: str, spellings: Sequence[str]) -> list[tuple[int, int]]:
    """Return (edit distance, index) for each of `spellings` that is close to `query`.

    The maximum distance is 1 for a query of 3 to 5 characters, and 2 for a longer one.
    """
    if len(query) < 3:
        return []
    max_distance = 1 if len(query) < 6 else 2
    matches = process.extract(
        query, spellings, scorer=OSA.distance, score_cutoff=max_distance, limit=None
    )
    return [(int(distance), index) for _, distance, index in matches]
