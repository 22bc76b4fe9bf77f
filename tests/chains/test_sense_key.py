import pytest

from chainkit.chains.sense_key import get_key_lemma, get_key_pos, is_noun_key, is_sense_key


@pytest.mark.parametrize(
    ("key", "lemma", "pos"),
    [
        ("high_school%1:06:00::", "high school", "n"),
        ("neck%2:35:00::", "neck", "v"),
        ("warm%3:00:01::", "warm", "a"),
        ("warmly%4:02:00::", "warmly", "r"),
        ("tepid%5:00:00:warm:01", "tepid", "a"),
    ],
)
def test_key_accessors_return_lemma_and_pos_for_valid_key(key, lemma, pos):
    assert is_sense_key(key)
    assert (get_key_lemma(key), get_key_pos(key), is_noun_key(key)) == (lemma, pos, pos == "n")


@pytest.mark.parametrize("key", ["", "banco.1", "100%", "neck%9"])
def test_key_accessors_reject_invalid_key(key):
    assert (is_sense_key(key), get_key_pos(key), is_noun_key(key)) == (False, None, False)
