"""Parts of speech, by WordNet's one-letter codes."""

NOUN, VERB, ADJECTIVE, ADVERB = "n", "v", "a", "r"
