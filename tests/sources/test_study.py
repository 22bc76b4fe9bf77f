import io
import pickle
import shutil

import pytest

from chainkit.chains.rules import check
from chainkit.errors import UnavailableError, UsageError
from chainkit.evaluation.agreement.report import measure_agreement
from chainkit.sources import study
from chainkit.workspace import Workspace

# Each row of the paper's Tables 2 and 3, to four decimals: inter, then intra, under All, AP and AC.
PAPER_TABLES = {
    "labels.prototype.percent": ([0.8245], [0.8829]),
    "labels.prototype.kappa": ([0.6120], [0.7486]),
    "labels.metaphor.percent": ([0.7733, 0.8807, 0.8914], [0.8568, 0.9238, 0.9394]),
    "labels.metaphor.kappa": ([0.5082, 0.7768, 0.7855], [0.6915, 0.8341, 0.8668]),
    "labels.metonymy.percent": ([0.7976], [0.8742]),
    "labels.metonymy.kappa": ([0.5127, 0.7153, 0.7379], [0.6389, 0.7765, 0.8142]),
    "labels.any.percent": ([0.6977], [0.8069]),
    "labels.any.kappa": ([0.5449, 0.8398, 0.8518], [0.6991, 0.8810, 0.9048]),
    "uuas": ([0.7479, 0.9122], [0.8221, 0.9335]),
    "ulas": ([0.6501, 0.8247], [0.7572, 0.8753]),
}


@pytest.fixture
def workspace(mirror_directory, monkeypatch):
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror_directory))
    return Workspace.open()


@pytest.mark.parametrize(
    ("column", "build_panel", "ari", "word_counts"),
    [
        (0, study.build_inter_annotator_panel, 0.8440, [86] * 6),
        (1, study.build_intra_annotator_panel, 0.9284, [89, 97, 89]),
    ],
)
def test_study_panels_reproduce_paper_tables(workspace, column, build_panel, ari, word_counts):
    report = measure_agreement(build_panel(workspace))
    expected = {"ari": ari} | {
        f"{row}.{kind}": value
        for row, cells in PAPER_TABLES.items()
        for kind, value in zip(["all", "ap", "ac"], cells[column], strict=False)
    }
    assert {name: round(report.metrics[name].value, 4) for name in expected} == expected
    assert [pair.words for pair in report.pairs] == word_counts
    for name in expected:
        value, (low, high) = report.metrics[name]
        assert low < value < high


def test_study_sources_have_definitions_and_slippages(workspace, chainnet_release):
    assert set(study.SOURCE_NAMES) <= set(workspace.list_source_names())
    assert [len(workspace.open_source(name)) for name in study.SOURCE_NAMES] == [
        2500,
        2600,
        1600,
    ] + [100] * 4
    assert not [
        finding for word in workspace.open_source("study:author") for finding in check(word)
    ]

    def get_annotations(word):
        return [(s.key, s.definition, s.label, s.parent, s.features) for s in word.senses]

    published = [word for word in chainnet_release if word.annotator == "annotator03"][:200]
    raw = workspace.open_source("study:annotator03")
    matching_words = [
        word
        for word in published
        if word.form in raw and get_annotations(raw[word.form]) == get_annotations(word)
    ]
    assert sum(word.has_features for word in matching_words) > 100


def test_open_source_rejects_file_with_wrong_checksum(mirror_directory, tmp_path, monkeypatch):
    directory = "chainnet/bin/collection/output"
    shutil.copytree(
        mirror_directory / directory, tmp_path / "mirror" / directory, copy_function=shutil.copyfile
    )
    (tmp_path / "mirror" / directory / "author.pkl").write_bytes(pickle.dumps({}))
    monkeypatch.setenv("CHAINKIT_MIRROR", str(tmp_path / "mirror"))
    with pytest.raises(UnavailableError, match="wrong checksum"):
        Workspace.open().open_source("study:author")


def test_restricted_unpickler_rejects_other_globals():
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.len"):
        study.RestrictedUnpickler(io.BytesIO(pickle.dumps(len))).load()


def test_missing_study_is_unlisted_and_error_has_download_hint():
    workspace = Workspace.open()
    assert study.list_names(workspace) == []
    with pytest.raises(UnavailableError, match="data fetch study"):
        study.build_inter_annotator_panel(workspace)
    with pytest.raises(UsageError, match="study:author"):
        workspace.open_source("study:nobody")
