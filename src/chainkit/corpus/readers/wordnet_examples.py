"""WordNet's example sentences for nouns, as a small corpus that needs no download."""

import re
from collections.abc import Iterator

from chainkit.corpus.sentences import Sentence, Token
from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.morphology import generate_s_forms
from chainkit.lexicon.records import Synset

WORDNET_EXAMPLES = "wordnet-examples"
LEXICOGRAPHERS = "WordNet's lexicographers"
_TOKEN = re.compile(r"\w+(?=n't)|n't|\w+(?:-\w+)*|'(?:s|m|d|ll|re|ve)\b|\S")


def read_examples(lexicon: Lexicon) -> Iterator[Sentence]:
    """Yield each example in `lexicon` that contains a lemma of its synset, with that lemma
    tagged."""
    for synset in lexicon.get_synsets():
        for number, example in enumerate(synset.examples, start=1):
            if tokens := _tag_example(example, synset, lexicon):
                yield Sentence(tokens, f"{synset.name}.{number}", LEXICOGRAPHERS)


def _tag_example(example: str, synset: Synset, lexicon: Lexicon) -> tuple[Token, ...]:
    for lemma in sorted(map(str.lower, synset.lemmas), key=len, reverse=True):
        forms = {lemma, *generate_s_forms(lemma)}
        for form in sorted(form for form in forms if form in example.lower()):
            match = re.search(rf"(?<![\w-]){re.escape(form)}(?![\w-])", example, re.IGNORECASE)
            if match and (word := lexicon.get_word(lemma)):
                key = next(sense.key for sense in word.senses if sense.synset == synset.name)
                before, after = example[: match.start()], example[match.end() :]
                return (
                    *_tokenize_untagged(before),
                    Token(match[0], key),
                    *_tokenize_untagged(after),
                )
    return ()


def _tokenize_untagged(text: str) -> list[Token]:
    return [Token(word) for word in _TOKEN.findall(text)]
