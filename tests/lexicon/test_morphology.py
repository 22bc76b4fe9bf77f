"""Inflection and lemmatization with WordNet's exception lists."""

import pytest

from chainkit.lexicon.morphology import FORMS, Form
from chainkit.lexicon.wordnet_morphology import open_morphology
from chainkit.tasks.ranking.queries import RankingQuery
from chainkit.tasks.ranking.target import locate_target
from chainkit.tasks.ranking.vocabulary import CandidateVocabulary, load_bundled_vocabulary

PARADIGMS = {
    "n": "quiz,quizzes;criterion,criteria;stimulus,stimuli;axis,axes;larva,larvae;genus,genera;"
    "matrix,matrices;grandchild,grandchildren;hoof,hooves;volcano,volcanoes;data,data;"
    "camera,cameras;brother,brothers;stadium,stadiums;bus,buses;solo,solos;fish,fish;"
    "head of state,heads of state;attorney general,attorneys general;"
    "mother-in-law,mothers-in-law;grown-up,grown-ups;field mouse,field mice;"
    "drum major,drum majors;court martial,courts martial;pelvis,pelvises",
    "v": "quiz,quizzes,quizzed,quizzed,quizzing;abet,abets,abetted,abetted,abetting;"
    "rebut,rebuts,rebutted,rebutted,rebutting;format,formats,formatted,formatted,formatting;"
    "travel,travels,traveled,traveled,traveling;compel,compels,compelled,compelled,compelling;"
    "benefit,benefits,benefited,benefited,benefiting;work,works,worked,worked,working;"
    "deter,deters,deterred,deterred,deterring;undo,undoes,undid,undone,undoing",
    "a": "bright,brighter,brightest;thin,thinner,thinnest;cruel,crueler,cruelest",
}


@pytest.fixture
def morphology(real_workspace):
    return open_morphology()


@pytest.mark.parametrize("pos", PARADIGMS)
def test_inflect_lemma_returns_current_american_forms(morphology, pos):
    expected = [paradigm.split(",") for paradigm in PARADIGMS[pos].split(";")]
    assert [
        [morphology.inflect_lemma(f[0], pos, form) for form in FORMS[pos]] for f in expected
    ] == expected


def test_find_lemma_handles_regular_irregular_and_unknown_forms(morphology):
    expected = {
        ("devoured", "v"): "devour",
        ("grasped", "v"): "grasp",
        ("hoped", "v"): "hope",
        ("hopped", "v"): "hop",
        ("travelled", "v"): "travel",
        ("took up", "v"): "take up",
        ("brighter", "a"): "bright",
        ("bitter", "a"): "bitter",
        ("hardest", "r"): "hard",
        ("criteria", "n"): "criterion",
        ("attorneys general", "n"): "attorney general",
        ("blorked", "v"): None,
    }
    assert {key: morphology.find_lemma(*key) for key in expected} == expected


def test_word_list_lemmatizes_unlisted_words(morphology):
    words = CandidateVocabulary(load_bundled_vocabulary().entries, morphology)
    assert "devour" not in words.by_pos["v"]
    assert words.resolve_candidate("devoured", "v", Form.ING) == ("devour", "devouring")
    assert (
        morphology.detect_form("dreamt", words.find_lemma("dreamt", "v"), "v", "She ") is Form.PAST
    )


def test_locate_finds_irregular_forms(morphology):
    assert locate_target(RankingQuery("Two criteria.", "criterion")) == (4, 12)
    assert locate_target(RankingQuery("Two sons-in-law.", "son-in-law")) == (4, 15)
