"""Gold annotations for training and evaluating parsers."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chainkit.chains.model import Word
from chainkit.chains.rules import check
from chainkit.chains.source import InMemorySource, Source
from chainkit.chains.strip import strip
from chainkit.errors import ChainkitError
from chainkit.lexicon.lexicon import Lexicon
from chainkit.project.names import WHOLE_PROJECT
from chainkit.sources.names import PUBLISHED
from chainkit.sources.published import PublishedSource
from chainkit.tasks.parser.splits import ParserSplit, create_hash_split, create_paper_split
from chainkit.text import format_count, format_list
from chainkit.workspace import Workspace


class GoldData(NamedTuple):
    """The usable words of a gold source."""

    words: InMemorySource
    """Stripped, with the lexicon's senses in the lexicon's order."""
    origin: str
    """The source's name or the file's absolute path, which reopens it from any directory."""
    published: bool
    notes: list[str]
    """Messages that list the excluded readings and the reasons."""

    def create_split(self, seen_words: frozenset[str] = frozenset()) -> ParserSplit:
        """Return the paper's split for ChainNet, or else a hash split that avoids holding out
        `seen_words`.
        """
        forms = self.words.forms()
        return create_paper_split(forms) if self.published else create_hash_split(forms, seen_words)


def load_gold(workspace: Workspace, name: str | None) -> GoldData:
    """Load the source or file `name`. The default is the published ChainNet, or the project's
    annotations if `workspace` has a custom lexicon.
    """
    source = workspace.open_source_or_file(
        name or (PUBLISHED if workspace.uses_wordnet else WHOLE_PROJECT)
    )
    words = []
    excluded: dict[str, list[str]] = defaultdict(list)
    for word in source:
        if len((stripped := strip(require_forest(source, word))).senses) < 2:
            continue
        if word.model_labelled:
            excluded["that a model labelled"].append(word.form)
        elif aligned := _align_to_lexicon(stripped, workspace.lexicon):
            words.append(aligned)
        else:
            excluded[f"whose senses differ from {workspace.lexicon.name}"].append(word.form)
    notes = [
        f"Excluded {format_count(len(forms), 'reading')} {reason}: {format_list(forms)}."
        for reason, forms in excluded.items()
    ]
    is_file = name and source.name != name and Path(name).exists()
    origin = str(Path(name).resolve()) if name and is_file else source.name
    return GoldData(
        InMemorySource(source.name, words), origin, isinstance(source, PublishedSource), notes
    )


def require_forest(source: Source, word: Word) -> Word:
    """Return `word` without its features, which parsers ignore. Raise a `ChainkitError` that names
    `source` if the word's edges are not a valid forest.
    """
    featureless = replace(word, senses=tuple(replace(sense, features=()) for sense in word.senses))
    if errors := [finding for finding in check(featureless) if finding.structural]:
        raise ChainkitError(
            f"{source.name} has a word that is not a valid forest",
            f"{errors[0]}. `chainkit validate` lists all such errors.",
        )
    return featureless


def _align_to_lexicon(stripped: Word, lexicon: Lexicon) -> Word | None:
    """Return `stripped` with the lexicon's sense ids and order, or None if the senses differ."""
    lexicon_word = lexicon.get_word(stripped.form)
    if lexicon_word is None or len(lexicon_word.senses) != len(stripped.senses):
        return None
    has_keys = any(sense.key for sense in stripped.senses)
    gold_senses = {sense.key if has_keys else sense.id: sense for sense in stripped.senses}
    lexicon_senses = {sense.key if has_keys else sense.id: sense for sense in lexicon_word.senses}
    if gold_senses.keys() != lexicon_senses.keys():
        return None
    id_map: dict[str | None, str] = {
        gold_senses[key].id: sense.id for key, sense in lexicon_senses.items()
    }
    senses = (
        replace(sense, label=gold_senses[key].label, parent=id_map.get(gold_senses[key].parent))
        for key, sense in lexicon_senses.items()
    )
    return replace(stripped, form=lexicon_word.form, senses=tuple(senses))
