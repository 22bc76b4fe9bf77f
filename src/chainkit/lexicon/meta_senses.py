"""CoreLex's 39 meta-senses (Buitelaar 1998), which group WordNet's noun senses by domain."""

from functools import cache
from typing import NamedTuple

from chainkit.errors import ChainkitError
from chainkit.lexicon.lexicon import Lexicon
from chainkit.storage.paths import get_package_data_path

_HYPERNYM_RELATIONS = ("hypernym", "instance_hypernym")


class MetaSense(NamedTuple):
    """A CoreLex meta-sense and the senses that anchor it in WordNet's hierarchy."""

    code: str
    name: str
    anchors: tuple[str, ...]
    """Sense keys, because synset offsets differ between copies of WordNet."""


@cache
def load_meta_sense_table() -> dict[str, MetaSense]:
    """Return the meta-senses by code. Their order is the final tie-break between anchors."""
    _, *lines = get_package_data_path("meta-senses.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return {code: MetaSense(code, name, tuple(keys.split())) for code, name, keys in rows}


def format_meta_sense(code: str) -> str:
    """Return `code` followed by its name, such as `anm animal`."""
    name = load_meta_sense_table()[code].name
    return code if name == code else f"{code} {name}"


class MetaSenseMapper:
    """Maps each sense of `lexicon` to the meta-sense of its nearest anchor.

    Only the hypernyms of queried synsets are read, and results are cached.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        if not lexicon.get_synsets("entity.n.01"):
            raise ChainkitError(
                f"The lexicon “{lexicon.name}” has no meta-senses",
                "Meta-senses require WordNet 3.0's noun hierarchy, but this project has a custom "
                "lexicon. Use a project created by `chainkit init DIR` without --lexicon.",
            )
        self._lexicon = lexicon
        self._anchors = {
            synset: meta_sense.code
            for meta_sense in load_meta_sense_table().values()
            for key in meta_sense.anchors
            if (synset := lexicon.get_synset_name(key))
        }
        self._nearest_anchors = {anchor: (0, frozenset([anchor])) for anchor in self._anchors}
        self._ancestors: dict[str, frozenset[str]] = {}
        self._code_by_key: dict[str, str | None] = {}

    def get_word_codes(self, form: str) -> dict[str, str]:
        """Return the codes of `form` by sense key, in sense order. Empty for an unknown word."""
        word = self._lexicon.get_word(form)
        senses = word.senses if word else ()
        return {s.key: self.get_synset_code(s.synset) for s in senses if s.key and s.synset}

    def get_key_code(self, key: str) -> str | None:
        """Return the code for the sense `key`, or None if it is not a WordNet 3.0 noun sense."""
        if key not in self._code_by_key:
            synset = self._lexicon.get_synset_name(key)
            self._code_by_key[key] = synset and self.get_synset_code(synset)
        return self._code_by_key[key]

    def get_synset_code(self, synset: str) -> str:
        """Return the code for `synset`, breaking ties by table order."""
        _, (nearest, *tied_anchors) = self._find_nearest_anchors(synset)
        return self.get_candidate_codes(synset)[0] if tied_anchors else self._anchors[nearest]

    def get_candidate_codes(self, synset: str) -> list[str]:
        """Return the codes of the anchors nearest to `synset`, in table order.

        An anchor that is an ancestor of another nearest anchor is excluded.
        """
        _, anchors = self._find_nearest_anchors(synset)
        if len(anchors) > 1:
            anchors = anchors.difference(*map(self._get_ancestors, anchors))
        codes = {self._anchors[anchor] for anchor in anchors}
        return [code for code in load_meta_sense_table() if code in codes]

    def _find_nearest_anchors(self, synset: str) -> tuple[int, frozenset[str]]:
        """Return the hypernym distance from `synset` to its nearest anchors, and those anchors."""
        if synset not in self._nearest_anchors:
            parent_results = [
                self._find_nearest_anchors(parent) for parent in self.get_hypernyms(synset)
            ]
            distance = min(distance for distance, _ in parent_results)
            anchors = frozenset(
                a
                for length, parent_anchors in parent_results
                if length == distance
                for a in parent_anchors
            )
            self._nearest_anchors[synset] = distance + 1, anchors
        return self._nearest_anchors[synset]

    def _get_ancestors(self, synset: str) -> frozenset[str]:
        if synset not in self._ancestors:
            parents = self.get_hypernyms(synset)
            self._ancestors[synset] = frozenset(parents).union(*map(self._get_ancestors, parents))
        return self._ancestors[synset]

    def get_hypernyms(self, synset: str) -> list[str]:
        """Return the direct hypernyms and instance hypernyms of `synset`."""
        (record,) = self._lexicon.get_synsets(synset)
        return [
            pointer.synset for pointer in record.pointers if pointer.relation in _HYPERNYM_RELATIONS
        ]
