"""Sense-tagged JSON Lines: one sentence per line. Untagged tokens may be plain strings."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chainkit.chains.sense_key import is_sense_key
from chainkit.corpus.readers.lines import iter_nonblank_lines
from chainkit.corpus.sentences import MAX_SENTENCE_TOKENS, Sentence, Token
from chainkit.errors import make_read_error

EXAMPLE_LINE = '{"tokens": ["A", {"text": "neck", "key": "neck%1:08:00::"}]}'


class _SentenceRecord(msgspec.Struct, omit_defaults=True, kw_only=True):
    id: str | int | None = None
    tagged_by: str | None = None
    tokens: list[str | Token]


_decode_record = msgspec.json.Decoder(_SentenceRecord, strict=False).decode
_encode_record = msgspec.json.Encoder().encode


def read_jsonl(path: Path) -> Iterator[Sentence]:
    """Yield the sentences in `path`. An invalid line raises `ChainkitError` with its number."""
    for line_number, text in iter_nonblank_lines(path):
        try:
            record = _decode_record(text)
            if len(record.tokens) > MAX_SENTENCE_TOKENS:
                raise ValueError(f"The limit is {MAX_SENTENCE_TOKENS:,} tokens per sentence.")
            tokens = tuple(
                Token(t) if isinstance(t, str) else _validate_token(t) for t in record.tokens
            )
        except (msgspec.DecodeError, RecursionError) as error:
            cause = re.sub(
                r" - at `\$\.tokens\[(\d+)\]\.?(\w*).*", _format_error_location, str(error)
            )
            hint = f"Each line must contain one complete sentence, such as\n{EXAMPLE_LINE}"
            raise make_read_error(path, f"{cause}. {hint}", line_number) from error
        except ValueError as error:
            raise make_read_error(path, str(error), line_number) from error
        yield Sentence(tokens, None if record.id is None else str(record.id), record.tagged_by)


def encode_sentence(sentence: Sentence) -> bytes:
    """Encode `sentence` as one line of JSON, including the newline."""
    tokens = [token.text if token == Token(token.text) else token for token in sentence.tokens]
    return (
        _encode_record(_SentenceRecord(id=sentence.id, tagged_by=sentence.tagged_by, tokens=tokens))
        + b"\n"
    )


def _validate_token(token: Token) -> Token:
    """Check the confidence and sense key of `token`, and return it with the key normalized."""
    if token.confidence is not None and not 0 <= token.confidence <= 1:
        raise ValueError(
            f"The confidence of “{token.text}” is {token.confidence}. It must be between 0 and 1."
        )
    key = (token.key or "").strip().lower().replace(" ", "_") or None
    if key and not is_sense_key(key):
        raise ValueError(f"“{token.key}” is not a WordNet sense key, such as neck%1:08:00::")
    return token if key == token.key else replace(token, key=key)


def _format_error_location(match: re.Match[str]) -> str:
    return f" (token {int(match[1]) + 1}{', field ' * bool(match[2])}{match[2]})"
