import pytest

from chainkit.chains import rules
from chainkit.chains.strip import strip
from chainkit.errors import UsageError
from chainkit.sources.sample import SAMPLE_READINGS
from chainkit.storage.paths import get_package_data_path


@pytest.mark.parametrize("name", SAMPLE_READINGS)
def test_sample_words_are_valid_model_labelled_and_complete(real_workspace, name):
    words = list(real_workspace.open_source(name))
    assert len(words) >= 30
    for word in words:
        assert rules.check(word, need_slippages=True) == []
        assert word.model_labelled
        lexicon_word = real_workspace.lexicon.get_word(word.form)
        assert [(s.id, s.key) for s in strip(word).senses] == [
            (s.id, s.key) for s in lexicon_word.senses
        ]


def test_sample_covers_all_schema_constructs(real_workspace):
    sample = real_workspace.open_source("sample")
    assert len(sample["March"].prototypes) == 4
    assert sample["twin"].sense("V1").virtual
    assert sample["birth"].sense("1B").split
    assert sample["web"].conduits


def test_sample_readings_differ_in_prototype_parent_label_and_features(real_workspace):
    first, second = real_workspace.open_source("sample"), real_workspace.open_source("sample:2")
    assert first["train"].prototypes[0].id != second["train"].prototypes[0].id
    assert first["leaf"].sense("3").parent != second["leaf"].sense("3").parent
    assert first["crane"].sense("3").label != second["crane"].sense("3").label
    assert first["neck"].sense("2").features != second["neck"].sense("2").features


def test_sample_file_contains_no_wordnet_gloss(real_workspace):
    stored = get_package_data_path("sample.tsv").read_text("utf-8")
    for form in real_workspace.open_source("sample").forms():
        assert not any(
            facts.gloss in stored for facts in real_workspace.lexicon.get_sense_facts(form)
        )


def test_open_source_rejects_unknown_sample_reading(real_workspace):
    with pytest.raises(UsageError, match="sample:3"):
        real_workspace.open_source("sample:4")


def test_sample_omits_words_missing_from_lexicon(synthetic_workspace):
    sample = synthetic_workspace.open_source("sample")
    assert all(form in sample for form in sample.forms())
    assert "march" not in sample.forms()
