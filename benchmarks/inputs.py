"""Input files for the benchmarks, generated from a random sample of the release's words."""

import csv
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import chainkit
from chainkit.chains import edits
from chainkit.chains.model import Label, Word
from chainkit.chains.strip import strip
from chainkit.formats.release import write_release

SIZES = {"small": 30, "large": 6_400}
"""Project size → the number of words that each of the two annotators has annotated."""
DISAGREEMENT_PROBABILITY = 0.5


def run_in_subprocess(function: Callable[..., Any], *arguments: object) -> Any:
    """Return `function(*arguments)`, computed in a spawned process.

    This keeps the caller's memory low, because a child's `ru_maxrss` starts at its parent's.
    """
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def perturb_annotation(word: Word, rng: random.Random) -> Word:
    """Simulate a second annotator: return `word`, or a copy with one sense reattached by `rng`."""
    sense = rng.choice(word.senses)
    parents = edits.get_valid_parents(word, sense.id)
    if sense.split or not parents or rng.random() > DISAGREEMENT_PROBABILITY:
        return word
    return edits.attach(word, sense.id, rng.choice(list(Label)), rng.choice(parents).id)


def replicate_words(words: Sequence[Word], copy_count: int) -> list[Word]:
    """Return `copy_count` copies of `words`, with distinct forms and keys to defeat caching."""

    def copy_word(word: Word, copy_index: int) -> Word:
        form = f"{word.form}_{copy_index}"
        senses = (replace(s, form=form, key=s.key and f"{s.key}{copy_index}") for s in word.senses)
        return replace(word, form=form, senses=tuple(senses))

    return [copy_word(word, copy_index) for copy_index in range(copy_count) for word in words]


def write_rater_files(directory: Path, words: Sequence[Word]) -> None:
    """Write `words` to ana.json, and a perturbed copy to ben.json, in `directory`.

    Every word is marked as known, so that none is excluded from agreement.
    """
    rng = random.Random(0)
    ana = [replace(word, annotator="ana", known=True) for word in words]
    ben = [replace(perturb_annotation(word, rng), annotator="ben") for word in ana]
    write_release(directory / "ana.json", ana, {})
    write_release(directory / "ben.json", ben, {})


def write_sense_table(directory: Path, words: Iterable[Word]) -> None:
    """Write the senses of `words` as a custom lexicon, senses.csv in `directory`."""
    rows = ((w.form, s.key, s.definition) for w in words for s in strip(w).senses)
    _write_table(directory / "senses.csv", ("word", "sense id", "definition"), rows)


def write_study_files(directory: Path, size: str) -> list[str]:
    """Write two annotators' files, a lexicon, a word list and sense clusters to `directory`.

    `size` is a key of `SIZES`. Returns the forms of the sampled words.
    """
    valid_words = [word for word in chainkit.load("chainnet") if word.form != "prospect"]
    words = random.Random(size).sample(valid_words, SIZES[size])
    write_rater_files(directory, words)
    write_sense_table(directory, words)
    rows = ((w.form, s.key, (s.key or "")[-9:-5]) for w in words for s in strip(w).senses)
    _write_table(directory / "clusters.csv", ("word", "sense", "cluster"), rows)
    _write_table(directory / "words.csv", ("word",), ([word.form] for word in words))
    return [word.form for word in words]


def write_tagged_corpora(copies_by_path: dict[Path, float]) -> None:
    """Write SemCor's nouns as JSON Lines to each path of `copies_by_path`, that many times."""
    from chainkit.corpus.readers.jsonl import encode_sentence
    from chainkit.corpus.readers.semcor import read_semcor

    lines = list(map(encode_sentence, read_semcor(nouns_only=True)))
    for path, copy_count in copies_by_path.items():
        with path.open("wb") as file:
            file.writelines(islice(cycle(lines), int(len(lines) * copy_count)))


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
