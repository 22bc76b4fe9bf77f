"""Compare a source's homonyms with another clustering of senses, as §6 of the paper does."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from chainkit.chains.model import Word
from chainkit.chains.source import Source
from chainkit.chains.strip import strip
from chainkit.errors import ChainkitError
from chainkit.evaluation.agreement.structures import CACHE_SIZE, extract_structure
from chainkit.evaluation.scores import get_match_key
from chainkit.evaluation.statistics import compute_adjusted_rand_index
from chainkit.text import normalize_form

Clusters = Mapping[str, Mapping[str, str]]
"""Word form -> sense key or sense number -> cluster name."""


class ClusterRelation(StrEnum):
    """The relation of the source's clusters to the file's clusters."""

    SAME = "same"
    FINER = "finer"
    COARSER = "coarser"
    CROSSING = "crossing"


class SkipReason(StrEnum):
    """The reason why a word is not compared. The lowercase member names are JSON keys."""

    NOT_IN_SOURCE = "not in the source"
    SENSES_MISSING = "with senses that the file lacks"
    FAULTY = "incomplete or invalid in the source"


class WordComparison(NamedTuple):
    """The two clusterings of one word. The field names are JSON keys."""

    word: str
    relation: ClusterRelation
    ari: float
    source: list[list[str]]
    file: list[list[str]]
    """Like `source`, a list of clusters of sense ids."""


class HomonymyComparison(NamedTuple):
    """The compared words, and the forms of the skipped words by reason."""

    compared: list[WordComparison]
    skipped: dict[SkipReason, list[str]]

    @property
    def different(self) -> list[WordComparison]:
        """The words whose clusterings differ, in ascending order of ARI."""
        differing = [word for word in self.compared if word.relation is not ClusterRelation.SAME]
        return sorted(differing, key=lambda word: (word.ari, word.word))

    def compute_metrics(self) -> dict[str, float | None]:
        """Return the summary metrics by JSON key. A metric over no words is None.

        `only_source` and `only_file` are fractions of the differing words: those with homonymy on
        that side and none on the other.
        """
        words, different = self.compared, self.different
        return {
            "different": _compute_mean(
                [word.relation is not ClusterRelation.SAME for word in words]
            ),
            "only_source": _compute_mean([len(word.file) == 1 for word in different]),
            "only_file": _compute_mean([len(word.source) == 1 for word in different]),
            "source_clusters": _compute_mean([len(word.source) for word in words]),
            "file_clusters": _compute_mean([len(word.file) for word in words]),
            "ari": _compute_mean([word.ari for word in words]),
        }


@lru_cache(CACHE_SIZE)
def normalize_identifier(name: str) -> str:
    """Normalize the `name` of a sense or cluster. Spreadsheets may write 2 as 2.0 or 2.00E+00."""
    name = normalize_form(unicodedata.normalize("NFKC", name))
    return f"{float(name):g}" if re.fullmatch(r"\d{1,3}(\.0+|(\.\d+)?e\+0\d)", name) else name


def compare_homonymy(source: Source, clusters: Clusters) -> HomonymyComparison:
    """Compare the homonyms of `source` with `clusters`.

    Senses that only `clusters` has, such as verbs, are ignored. If a word has several equally valid
    readings, the one with the highest ARI is used.
    """
    result = HomonymyComparison([], {})
    merged: dict[str, dict[str, str]] = {}
    source = source.optimize_for_lookups(len(clusters))
    readings = {form: source.readings(form) for form in clusters}
    for form, senses in clusters.items():
        spelling = readings[form][0].form if readings[form] else form
        readings[spelling] = readings[form]
        cluster_by_sense = merged.setdefault(spelling, {})
        for sense, name in senses.items():
            if cluster_by_sense.setdefault(normalize_identifier(sense), name) != name:
                cause = f"Sense {sense} of “{form}” is in two clusters, under two spellings."
                raise ChainkitError("Cannot compare the clusters", cause)
    for form, senses in merged.items():
        valid_readings = [word for word in readings[form] if extract_structure(word)[1] is not None]
        if comparisons := [
            comparison
            for word in valid_readings
            if (comparison := _compare_word(strip(word), senses))
        ]:
            result.compared.append(max(comparisons, key=lambda comparison: comparison.ari))
        elif not readings[form]:
            result.skipped.setdefault(SkipReason.NOT_IN_SOURCE, []).append(form)
        else:
            reason = SkipReason.SENSES_MISSING if valid_readings else SkipReason.FAULTY
            result.skipped.setdefault(reason, []).append(form)
    return result


def _compare_word(word: Word, clusters: Mapping[str, str]) -> WordComparison | None:
    # Match all by key or all by number, since an inventory's keys may be numbers in another order.
    for names in ([get_match_key(s) for s in word.senses], [s.id for s in word.senses]):
        if all(normalize_identifier(name) in clusters for name in names):
            file_clusters = [clusters[normalize_identifier(name)] for name in names]
            break
    else:
        return None
    source_clusters = [word.chain(sense)[0].id for sense in word.senses]
    intersection_count = len(set(zip(source_clusters, file_clusters, strict=True)))
    relation = {
        (True, True): ClusterRelation.SAME,
        (True, False): ClusterRelation.FINER,
        (False, True): ClusterRelation.COARSER,
        (False, False): ClusterRelation.CROSSING,
    }[
        intersection_count == len(set(source_clusters)),
        intersection_count == len(set(file_clusters)),
    ]
    ari = compute_adjusted_rand_index(source_clusters, file_clusters)
    return WordComparison(
        word.form,
        relation,
        ari,
        _group_sense_ids(word, source_clusters),
        _group_sense_ids(word, file_clusters),
    )


def _group_sense_ids(word: Word, cluster_names: Sequence[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for sense, name in zip(word.senses, cluster_names, strict=True):
        groups.setdefault(name, []).append(sense.id)
    return list(groups.values())


def _compute_mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
