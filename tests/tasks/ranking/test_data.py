"""Tests of ranking that need no model: queries, targets, the vocabulary and adapter trials."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainkit.errors import UsageError
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.lexicon.morphology import FORMS, Form, Morphology
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED
from chainkit.tasks.ranking.data import (
    AdapterDataset,
    SubstitutionExample,
    assign_roles,
    map_keys_to_synonyms,
)
from chainkit.tasks.ranking.evaluation import compare_encoders
from chainkit.tasks.ranking.queries import (
    RankingQuery,
    ResolvedTarget,
    split_candidates,
    validate_query,
)
from chainkit.tasks.ranking.target import NounSpan, infer_meta_sense, infer_pos, locate_target
from chainkit.tasks.ranking.trials import AdapterTrial, TrialSampler, sample_held_out_trials
from chainkit.tasks.ranking.vocabulary import (
    CandidateVocabulary,
    VocabularyEntry,
    load_bundled_vocabulary,
)
from chainkit.tasks.sworme.datasets.split import Role

inflect, form_of = Morphology().inflect_lemma, Morphology().detect_form


@pytest.mark.parametrize(
    ("pos", "forms"),
    [
        ("n", "city,cities"),
        ("n", "sea wolf,sea wolves"),
        ("n", "foot,feet"),
        ("n", "human,humans"),
        ("n", "stomach,stomachs"),
        ("n", "crisis,crises"),
        ("v", "take up,takes up,took up,taken up,taking up"),
        ("v", "overcome,overcomes,overcame,overcome,overcoming"),
        ("v", "show,shows,showed,shown,showing"),
        ("v", "cut,cuts,cut,cut,cutting"),
        ("v", "permit,permits,permitted,permitted,permitting"),
        ("v", "limit,limits,limited,limited,limiting"),
        ("v", "foot,foots,footed,footed,footing"),
        ("a", "big,bigger,biggest"),
        ("a", "good,better,best"),
        ("a", "careful,more careful,most careful"),
    ],
)
def test_inflect_returns_regular_and_irregular_forms(pos, forms):
    assert ",".join(inflect(forms.split(",")[0], pos, form) for form in FORMS[pos]) == forms


@given(st.text("abeilosty -", min_size=1).filter(str.strip), st.sampled_from([*FORMS]))
def test_form_detection_round_trips_with_inflect(word, pos):
    word = " ".join(word.split())
    for form in FORMS[pos]:
        spelling = inflect(word, pos, form)
        assert inflect(word, pos, form_of(spelling, word, pos, "")) == spelling


def test_form_detection_uses_auxiliary_and_suffix():
    assert form_of("grasped", "grasp", "v", "She ") is Form.PAST
    assert form_of("grasped", "grasp", "v", "She hasn't really ") is Form.PARTICIPLE
    assert form_of("blorked", None, "v", "She ") is Form.PAST
    assert form_of("blorkness", None, "n", "") is Form.BASE


@pytest.mark.parametrize(
    ("sentence", "target", "start", "expected"),
    [
        ("A necktie on his NECK.", "neck", None, "A necktie on his [NECK]."),
        ("neck and neck", "neck", 9, "neck and [neck]"),
        ("They arrived  at it.", "arrive at", None, "They [arrived  at] it."),
        ("She took it.", " Take ", None, "She [took] it."),
        ("El nin\u0303o", "niño", None, "El [nin\u0303o]"),
        ("I like C++ (a lot)", "C++", None, "I like [C++] (a lot)"),
    ],
)
def test_locate_target_returns_span(sentence, target, start, expected):
    start, end = locate_target(validate_query(RankingQuery(sentence, target, start)))
    assert f"{sentence[:start]}[{sentence[start:end]}]{sentence[end:]}" == expected


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (RankingQuery("A necktie.", "neck"), "not in the sentence"),
        (RankingQuery("A neck.", "."), "no letter or digit"),
        (RankingQuery("A neck.", "neck", pos="adverb"), "Unknown part of speech"),
        (RankingQuery("A neck.", "neck", meta_sense="body"), "prt \\(part\\)"),
        (RankingQuery("A n\udce9ck.", "A"), "not Unicode"),
        (RankingQuery("neck " * 2000, "neck"), "up to 5,000 characters"),
    ],
)
def test_invalid_query_raises_usage_error(query, cause):
    with pytest.raises(UsageError, match=cause):
        locate_target(validate_query(query))


def test_resolve_candidate_does_not_inflect_twice():
    raw_words = ("took up", "takes", "blork", "blorked")
    spellings = [
        load_bundled_vocabulary().resolve_candidate(word, "v", Form.PAST)[1] for word in raw_words
    ]
    assert spellings == ["took up", "took", "blorked", "blorked"]


def test_query_parsing_normalizes_names_and_separators():
    query = validate_query(RankingQuery("a b", "b", pos="Verb", meta_sense="Social Group"))
    assert (query.pos, query.meta_sense) == ("v", "grs")
    assert split_candidates("Take in, get;; get\n") == ("take in", "get")
    assert split_candidates(" see  get") == ("see", "get")


@pytest.mark.parametrize(
    ("sentence", "pos", "expected_meta_sense"),
    [
        ("she [grasped] the policy/com idea/psy", "v", "psy"),
        ("they [clear] him", "v", "hum"),
        ("a [clear] idea/psy of the room/art", "a", "psy"),
        ("her words/com were [sharp]", "a", "com"),
        ("i [googled] it", "v", None),
        ("a firm [grasp]/act", "n", None),
        ("he took a [selfie]", "n", None),
    ],
)
def test_infer_pos_and_meta_sense_use_context(sentence, pos, expected_meta_sense):
    parts = [word.partition("/") for word in sentence.split()]
    nouns = [
        NounSpan(range(index, index + 1), code) for index, (*_, code) in enumerate(parts) if code
    ]
    (index,) = (index for index, (word, *_) in enumerate(parts) if "[" in word)
    words, target = [word.strip("[]") for word, *_ in parts], range(index, index + 1)
    assert infer_pos(words, target, nouns, load_bundled_vocabulary()) == pos
    assert pos == "n" or infer_meta_sense(words, target, pos, nouns) == expected_meta_sense


@given(st.sampled_from([*FORMS]), st.sampled_from([*load_meta_sense_table()]), st.integers(0, 9))
def test_select_default_candidates_returns_100_usable_words(pos, code, seed):
    vocabulary = load_bundled_vocabulary()
    nearest = random.Random(seed).sample([*vocabulary.by_pos[pos].values()], 600)
    target = ResolvedTarget(
        0, 0, nearest[0].word, pos, code, vocabulary.get_alternating_meta_senses(code)
    )
    candidates = vocabulary.select_default_candidates(target, nearest, lambda word: "z" not in word)
    assert len(set(candidates)) == 100
    assert not any(word == target.lemma or "z" in word for word in candidates)


def test_select_default_candidates_uses_target_and_alternating_meta_senses():
    vocabulary = load_bundled_vocabulary()
    target = ResolvedTarget(0, 0, "neck", "n", "fod", vocabulary.get_alternating_meta_senses("fod"))
    assert {"anm", "plt"} <= set(
        target.alternating_meta_senses
    ) and "tme" not in target.alternating_meta_senses
    nearest = sorted(vocabulary.by_pos["n"].values(), key=lambda word: "neck" not in word.word)
    candidates = vocabulary.select_default_candidates(target, nearest, lambda word: True)
    primary_meta_senses = [vocabulary.by_pos["n"][word].primary_meta_sense for word in candidates]
    assert primary_meta_senses.count("fod") == 30 and set(primary_meta_senses) <= {
        "fod",
        *target.alternating_meta_senses,
    }
    assert "necktie" not in candidates


@pytest.fixture(scope="module")
def synthetic_dataset():
    rng = random.Random(0)
    names = sorted({"".join(rng.choices("bcdfgklmnp", k=6)) for _ in range(700)})
    vocabulary = CandidateVocabulary(
        VocabularyEntry(name, "n", {rng.choice(["art", "psy"]): 1}) for name in names
    )
    examples = [
        SubstitutionExample(
            f"a {name}", 2, 8, name, "n", Form.BASE, "psy", (*rng.sample(names, 3),)
        )
        for name in names
    ]
    return vocabulary, AdapterDataset(examples, assign_roles(vocabulary, 0))


def test_trial_sampler_excludes_held_out_words(synthetic_dataset):
    _, dataset = synthetic_dataset
    sampler, rng = TrialSampler(dataset), random.Random(0)
    trials = [sampler.sample_trial(index, rng) for index in range(len(sampler.examples))]
    sampled_words = {word for example, choices in trials for word in (example.lemma, *choices)}
    assert {dataset.roles[word] for word in sampled_words} == {Role.TRAIN}
    assert not any(set(choices[1:]) & set(example.synonyms) for example, choices in trials)


def test_sample_held_out_trials_has_one_positive_and_99_negatives(synthetic_dataset):
    vocabulary, dataset = synthetic_dataset
    trials = sample_held_out_trials(dataset, vocabulary, Role.TEST, 20, 0)
    assert len({trial.choices[0] for trial in trials}) == 20
    for example, (positive, *negatives) in trials:
        assert (
            positive in example.synonyms
            and vocabulary.by_pos["n"][positive].primary_meta_sense == "art"
        )
        assert len(set(negatives) - {*example.synonyms, example.lemma}) == 99
        assert {dataset.roles[word] for word in (positive, *negatives)} == {Role.TEST}


def test_assign_roles_keeps_related_forms_in_one_split():
    entries = [
        VocabularyEntry(word, pos, {"act": 1}) for word, pos in (("run", "v"), ("running", "n"))
    ]
    entries += [VocabularyEntry(letter * 4, "n", {"act": 1}) for letter in "bcdfghjk"]
    entries += [VocabularyEntry(letter * 5, "v", {"act": 1}) for letter in "bcdfghjk"]
    splits = [assign_roles(CandidateVocabulary(entries), seed) for seed in range(20)]
    assert all(roles["run"] is roles["running"] for roles in splits)
    assert len({roles["run"] for roles in splits}) > 1


def test_map_keys_to_synonyms_requires_same_offset_and_pos():
    index = "blab%1:00:00:: 01 1 0\ngrim%1:00:00:: 01 1 0\nsnup%2:00:00:: 01 1 0"
    vocabulary = CandidateVocabulary(
        VocabularyEntry(word, pos, {}) for word in ("blab", "grim", "snup") for pos in "nv"
    )
    assert map_keys_to_synonyms(index, vocabulary)["blab%1:00:00::"] == ("blab", "grim")


def test_compare_encoders_uses_paired_bootstrap():
    trials = [AdapterTrial(None, [str(index)]) for index in range(40)]
    estimates = compare_encoders(trials, {PRETRAINED: [2, 50] * 20, ADAPTER: [1, 25] * 20})
    assert (estimates["precision_gain"].value, estimates["mrr_pretrained"].value) == pytest.approx(
        (0.5, 0.26)
    )
    tied_estimates = compare_encoders(trials, {PRETRAINED: [1, 50] * 20, ADAPTER: [1, 50] * 20})
    assert tied_estimates["mrr_gain"].interval == (0, 0) != tied_estimates["mrr_adapter"].interval
