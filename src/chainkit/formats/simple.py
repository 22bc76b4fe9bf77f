"""ChainNet's simple files: the metaphors, metonyms and homonymy clusters of stripped words."""

from collections.abc import Iterable
from typing import Any

from chainkit.chains.model import Label, Word
from chainkit.chains.source import Metadata
from chainkit.chains.strip import strip
from chainkit.evaluation.scores import get_match_key
from chainkit.formats.release import dump_json


def encode_simple_files(words: Iterable[Word], metadata: Metadata) -> dict[str, bytes]:
    """Encode `words` and `metadata` as the three files, keyed by their ChainNet file names."""
    entries: dict[str, list[Any]] = {Label.METAPHOR: [], Label.METONYMY: [], "homonymy": []}
    for word in map(strip, words):
        word_fields = {"wordform": word.form}
        annotator_fields = {"annotator_id": word.annotator} if word.model_labelled else {}
        for sense in word.senses:
            if sense.label and (parent := word.parent(sense)):
                edge = {"from_sense": get_match_key(parent), "to_sense": get_match_key(sense)}
                entries[sense.label].append(word_fields | edge | annotator_fields)
        clusters = [[get_match_key(sense) for sense in cluster] for cluster in word.clusters]
        entries["homonymy"].append({**word_fields, "clusters": clusters, **annotator_fields})
    resource = metadata.get("resource", "ChainNet")
    return {
        f"chainnet_{kind}.json": dump_json(
            {"metadata": {**metadata, "resource": f"{resource}-{kind.title()}"}, "content": content}
        )
        for kind, content in entries.items()
    }
