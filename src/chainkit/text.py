"""Sanitization, normalization and formatting of text."""

import unicodedata
from collections.abc import Sequence

# Replace control characters with visible symbols, to prevent terminal escape injection.
_CONTROL_PICTURES = (
    {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
    | {0x7F: 0x2421}
    | dict.fromkeys(range(0x80, 0xA0), 0xFFFD)
)


def escape_control_characters(text: str) -> str:
    """Replace the control characters of `text`, except tabs and newlines, with visible symbols."""
    return text.replace("\r\n", "\n").translate(_CONTROL_PICTURES)


def sanitize_line(text: str) -> str:
    """Escape the control characters of `text`, and collapse each run of whitespace to one space."""
    return " ".join(escape_control_characters(text).split())


def normalize_form(form: str) -> str:
    """Return the lookup key of `form`: NFC, lowercase, with single spaces for underscores."""
    return " ".join(unicodedata.normalize("NFC", form).replace("_", " ").lower().split())


def format_count(number: int, noun: str, plural: str | None = None) -> str:
    """Format `number` with `noun` or its `plural` (default: `noun` + "s"), as in "1,200 words"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_list(items: Sequence[str], limit: int = 5) -> str:
    """Join the first `limit` of `items` with commas, followed by the count of any others."""
    joined = ", ".join(items[:limit])
    return joined if len(items) <= limit else f"{joined} and {len(items) - limit:,} more"
