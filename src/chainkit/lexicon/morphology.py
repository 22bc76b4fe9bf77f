"""English inflection and lemmatization: spelling rules, and WordNet's exception lists.

The functions over-generate, for matching text. `Morphology` chooses one American spelling.
WordNet does not distinguish irregular past forms from participles, so those come from
`data/irregular-forms.txt`. Patterns are compiled on first use, since `show` imports this module.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from functools import cache, cached_property, lru_cache

from msgspec import Struct

from chainkit.chains.pos import ADJECTIVE, ADVERB, NOUN, VERB
from chainkit.storage.paths import get_package_data_path


class Form(StrEnum):
    """An inflectional form. Each value is its regular suffix, except for `PARTICIPLE`."""

    BASE = ""
    S = "s"
    PAST = "ed"
    PARTICIPLE = "en"
    ING = "ing"
    COMPARATIVE = "er"
    SUPERLATIVE = "est"


class WordForms(Struct):
    """WordNet's data for one part of speech."""

    lemmas: set[str] = set()
    exceptions: dict[str, list[str]] = {}
    """The irregular forms of each lemma, including British, archaic and rare ones."""


FORMS = {
    NOUN: (Form.BASE, Form.S),
    VERB: (Form.BASE, Form.S, Form.PAST, Form.PARTICIPLE, Form.ING),
    ADJECTIVE: (Form.BASE, Form.COMPARATIVE, Form.SUPERLATIVE),
}
PREFIXES = ("", "be", "for", "fore", "mis", "out", "over", "re", "un", "under", "up", "with")

# `inflected suffix:lemma suffix` pairs, as in morphy(7WN).
_S_ENDINGS = "s: ses:s xes:x zes:z ches:ch shes:sh ies:y oes:o"
_DEGREE_ENDINGS = "er: er:e ier:y est: est:e iest:y"
_DETACHMENT_RULES = {
    NOUN: f"{_S_ENDINGS} ves:f ves:fe men:man",
    VERB: f"{_S_ENDINGS} ed:e ed: ied:y ing:e ing: ying:ie",
    ADJECTIVE: _DEGREE_ENDINGS,
    ADVERB: _DEGREE_ENDINGS,
}
_POSTMODIFIERS = (
    "of|in|at|on|by|up|to|for|with|from|off|out|down|between|about|de|du|a|general|martial|public|"
    "laureate|apparent|presumptive|errant|major|elect|designate|royal|superior|politic|templar|"
    "simple|plenipotentiary|extraordinary|emeritus|regent|regnant|consort|militant|bachelor|"
    "banneret|palatine|patent|payable|receivable|vivant|noir|noire|fatale|accompli|terrible"
)
_COMPOUND_HEAD = rf"(?<![^ -])[^ -]+(?=$|[ -](?:d'|(?:{_POSTMODIFIERS})(?![^ -])))"
_HEAD_BEFORE_PHRASE = "[^ -]+(?= (of|in|at) |-in-| (general|laureate|apparent)$)"
_PLURAL_ENDINGS = (("man", "men"), ("f", "ves"), ("fe", "ves"), ("sis", "ses"))
_DOUBLES_FINAL_CONSONANT = r"(?:^|[^aeiou]|qu)[aeiou][^aeiouwxy]$"
_ONE_SYLLABLE = r"(?:qu|[^aeiou])*[aeiou][^aeiou]"

# The filter on noun.exc: plural patterns in current use, excluding nouns that prefer -s.
_CURRENT_PLURALS = (
    "i:us era:us ora:us a:um a:on ae:a es:is ices:ex ices:ix ges:x ves:f ves:fe oes:o zzes:z "
    "children:child teeth:tooth feet:foot geese:goose mice:mouse lice:louse"
)
_REGULAR_NOUN = (
    "agora|aorta|aura|camera|cicada|coma|cornea|corona|fauna|flora|formula|hernia|mamma|medulla|"
    "patina|retina|trachea|tuba|agendum|aquarium|auditorium|cerebellum|cranium|emporium|forum|"
    "gymnasium|mausoleum|momentum|planetarium|podium|referendum|rostrum|serum|stadium|sternum|"
    "ultimatum|vacuum|automaton|colon|lexicon|callus|crocus|focus|genius|hippopotamus|octopus|"
    "opus|uterus|apex|index|beef|dwarf|staff|turf|banjo|bravado|commando|fiasco|flamingo|ghetto|"
    "halo|indigo|lasso|manifesto|memento|motto|proviso|salvo|stucco|tobacco|vertigo|zero|"
    "bimbo|bongo|bravo|dodo|gazebo|gecko|lingo|hydra|vagina|nautilus|pelvis|penis|mantis|sphinx"
)
_UNCHANGED_NOUN = ".*(fish|craft|sheep|deer|ics|series|species|news|people|cattle|[^aisu]s)"
_SPECIAL_PLURAL = (
    ".*(sis|(?<!hu)(?<!sha)(?<!talis)(?<!ger)(?<!ro)man"
    "|[ae]lf|wolf|leaf|loaf|thief|life|wife|knife)"
)
_TAKES_ES = (
    ".*(s|x|z|sh|(?<!stoma)(?<!monar)(?<!epo)ch|ato|hero|echo|veto)"
    r"|(.*\b|un|re|out|over|under|fore?)[gd]o"
)
# The filter on verb.exc: these verbs double their final consonant in British spelling only.
_UNDOUBLED = ".*l|benefit|bias|combat|focus|carburet|rivet|ricochet"
# These stems double their final consonant after any prefix, even if WordNet lacks the verb.
_STRESSED_END = (
    ".*((?<!li)(?<!vo)mit|(re|pre|de|in|con|trans)fer|cur|(?<!gos)pel|trol|begin|(?<!tar)(?<!bud)"
    "(?<!fid)get|gret|quip|quit|(?<!clo)set|cut|put|run|bid|gram|strip|step|wrap|lap)"
    "|rebel|excel|annul|extol|corral|enrol|fulfil|(in|di)stil|instal|appal|enthral"
)

_IRREGULAR = {NOUN: "child|foot|goose|louse|mouse|ox|tooth", ADJECTIVE: "bad|far|good|little"}
# (past, participle) for verbs where these are not the first and last forms in irregular-forms.txt.
_PASTS = {
    "be": ("was", "been"),
    "beat": ("beat", "beaten"),
    "come": ("came", "come"),
    "dive": ("dived", "dived"),
    "have": ("had", "had"),
    "run": ("ran", "run"),
    "strike": ("struck", "struck"),
}
_REGULAR_PAST = "prove|sew|shear|show|sow|swell"
_UNCHANGED_VERB = (
    "bet|burst|(broad)?cast|cost|cut|hit|hurt|let|put|quit|read|rid|(off)?set|shed|shut|slit|split"
    "|spread|thrust"
)
_REGULAR_VERB = "behave|bel(ay|ie)|relay|reprove|burn|dream|lea(n|p|rn)|s[pm][ei]ll|spoil"
_SHORT_ADJECTIVE = "[^aeiou]*[aeiou]+[^aeiou]*(e|le|(?<!l)y|ow)?"
_AUXILIARY = (
    r"(?i)\b(ha(s|ve|d|ving)|is|are|was|were|am|be|been|being|got|an?|the|ve)(n['’]t)?"
    r"( (not|never|already|just|been|\w+ly))* $"
)


class Morphology:
    """Inflects and lemmatizes with `word_forms`, WordNet's data by part of speech."""

    def __init__(self, word_forms: Mapping[str, WordForms] | None = None) -> None:
        self._word_forms = {pos: WordForms() for pos in _DETACHMENT_RULES} | {**(word_forms or {})}
        self.inflect_lemma = lru_cache(1 << 16)(self._inflect_lemma)

    def find_lemma(self, spelling: str, pos: str) -> str | None:
        """Return the WordNet lemma of the lowercase `spelling` as part of speech `pos`, or None."""
        lemmas = self._word_forms[pos].lemmas
        if spelling in lemmas:
            return spelling
        irregular_lemmas = self._lemmas_by_exception[pos]
        if pos == NOUN:
            candidates = list(
                iter_candidate_singulars(spelling, lambda word: irregular_lemmas.get(word, []))
            )
        else:
            head, space, rest = spelling.partition(" ")
            heads = [*irregular_lemmas.get(head, ()), *detach_suffixes(head, pos)]
            candidates = [candidate + space + rest for candidate in heads]
        candidates = [candidate for candidate in candidates if candidate in lemmas]
        # `hoped` is a form of `hope`, although removing `-ed` also gives the lemma `hop`.
        confirmed = (
            candidate
            for candidate in candidates
            for form in FORMS.get(pos, ())
            if self.inflect_lemma(candidate, pos, form) == spelling
        )
        return next(confirmed, candidates[0] if candidates else None)

    def list_forms(self, lemma: str) -> set[str]:
        """Return every spelling that `lemma` may have, as any part of speech."""
        forms = generate_inflections(lemma, adjective=True)
        return forms.union(
            *(word_forms.exceptions.get(lemma, ()) for word_forms in self._word_forms.values())
        )

    def detect_form(self, spelling: str, lemma: str | None, pos: str, left_context: str) -> Form:
        """Return the inflectional form of `spelling` as part of speech `pos`.

        If `lemma` is None, only the suffix is used. An auxiliary at the end of `left_context`
        distinguishes a participle from an identical past form.
        """
        head = spelling.split()[0] if pos == VERB else spelling
        if lemma:
            candidates = [
                form for form in FORMS[pos] if self.inflect_lemma(lemma, pos, form) == spelling
            ]
            candidates = candidates or [form for form in FORMS[pos][1:] if head.endswith(form)]
            # An irregular form that `inflect_lemma` does not generate: `dreamt`, `formulae`.
            candidates = candidates or [Form.PAST if pos == VERB else FORMS[pos][1]]
        else:
            suffixes = (
                FORMS[pos][1:] if pos != ADJECTIVE and not head.endswith(("ss", "en")) else ()
            )
            candidates = [form for form in suffixes if head.endswith(form)]
        if {Form.PAST, Form.PARTICIPLE} & {*candidates} and re.search(
            _AUXILIARY, left_context[-60:]
        ):
            return Form.PARTICIPLE
        return candidates[0] if candidates else Form.BASE

    @cached_property
    def _lemmas_by_exception(self) -> dict[str, dict[str, list[str]]]:
        lemmas: dict[str, dict[str, list[str]]] = {pos: {} for pos in self._word_forms}
        for pos, word_forms in self._word_forms.items():
            for lemma, forms in word_forms.exceptions.items():
                for form in forms:
                    lemmas[pos].setdefault(form, []).append(lemma)
        return lemmas

    @cached_property
    def _plurals(self) -> dict[str, str]:
        """The entries of noun.exc that pass the filter, by singular."""
        return {
            noun: plural
            for noun, plurals in self._word_forms[NOUN].exceptions.items()
            if not re.fullmatch(_REGULAR_NOUN, noun)
            for plural in plurals
            if noun in _apply_rules(plural, _CURRENT_PLURALS)
        }

    def _inflect_lemma(self, lemma: str, pos: str, form: Form) -> str:
        """Return `lemma` in `form`, inflecting the first word of a verb or the head of a noun."""
        if form is Form.BASE:
            return lemma
        if pos == VERB:
            verb, space, rest = lemma.partition(" ")
            return self._inflect_verb(verb, form) + space + rest
        if pos == NOUN:
            start, end = self._find_head(lemma)
            return lemma[:start] + self._pluralize_noun(lemma[start:end]) + lemma[end:]
        if re.fullmatch(_IRREGULAR[ADJECTIVE], lemma):
            return load_irregular_forms()[lemma][form is Form.SUPERLATIVE]
        if re.fullmatch(_SHORT_ADJECTIVE, lemma) and not re.search("..(ed|ing)$", lemma):
            return self._add_suffix(lemma, pos, form)
        return f"{'more' if form is Form.COMPARATIVE else 'most'} {lemma}"

    def _find_head(self, noun: str) -> tuple[int, int]:
        """Return the span that takes the plural: `heads of state`, but `grown-ups`."""
        if head := re.search(_HEAD_BEFORE_PHRASE, noun):
            return head.span()
        first, rest = re.split("(?=[ -]|$)", noun, maxsplit=1)
        if self._pluralize_noun(first) + rest in self._word_forms[NOUN].exceptions.get(noun, ()):
            return 0, len(first)
        return noun.rfind(" ") + 1, len(noun)

    def _pluralize_noun(self, noun: str) -> str:
        if re.fullmatch(_IRREGULAR[NOUN], noun):
            return load_irregular_forms()[noun][0]
        if noun in self._plurals:
            return self._plurals[noun]
        singulars = self._lemmas_by_exception[NOUN].get(noun, ())
        is_plural = any(self._plurals.get(singular) == noun for singular in singulars)  # `data`
        if is_plural or re.fullmatch(_UNCHANGED_NOUN, noun):
            return noun
        if re.fullmatch(_SPECIAL_PLURAL, noun):
            return min(generate_s_forms(noun) - {noun + "s", noun + "es"})
        return _add_s_suffix(noun)

    def _inflect_verb(self, verb: str, form: Form) -> str:
        if form is Form.S:
            if f"{verb}zes" in self._word_forms[VERB].exceptions.get(verb, ()):
                return f"{verb}zes"
            return {"be": "is", "have": "has"}.get(verb) or _add_s_suffix(verb)
        if form is Form.ING:
            return "being" if verb == "be" else self._add_suffix(verb, VERB, form)
        for prefix in () if re.fullmatch(_REGULAR_VERB, verb) else (*PREFIXES, "inter"):
            stem = verb.removeprefix(prefix)
            if re.fullmatch(_UNCHANGED_VERB, stem):
                return verb
            forms = _PASTS.get(stem) or load_irregular_forms().get(stem)
            if forms and not any(re.fullmatch(pattern, stem) for pattern in _IRREGULAR.values()):
                if form is Form.PAST and re.fullmatch(_REGULAR_PAST, stem):
                    break
                return verb.removesuffix(stem) + forms[0 if form is Form.PAST else -1]
        return self._add_suffix(verb, VERB, Form.PAST)

    def _add_suffix(self, lemma: str, pos: str, suffix: Form) -> str:
        spellings = sorted(generate_suffixed_forms(lemma, suffix.value), key=len)
        exceptions = self._word_forms[pos].exceptions.get(lemma, ())
        is_listed = any(form.startswith(lemma + lemma[-1:]) for form in exceptions)
        is_doubled = is_listed and not re.fullmatch(_UNDOUBLED, lemma)
        is_doubled = is_doubled or bool(re.fullmatch(_STRESSED_END, lemma))
        is_longer = lemma.endswith(("ee", "oe", "ye", "ic")) or lemma == "singe"
        return spellings[-1 if is_doubled or is_longer else 0]


def detach_suffixes(spelling: str, pos: str) -> Iterator[str]:
    """Yield candidate lemmas of `spelling` by the suffix rules for `pos`. Most are not words."""
    return _apply_rules("" if spelling.endswith("ss") else spelling, _DETACHMENT_RULES[pos])


def iter_candidate_singulars(
    plural: str, get_irregular: Callable[[str], list[str]]
) -> Iterator[str]:
    """Yield candidate singulars of the noun or compound `plural`. Most are not words.

    The inflected word is the last one, or one before a postmodifier: `attorneys general`.
    `get_irregular` returns the singulars of an irregular plural.
    """
    yield from get_irregular(plural)
    yield from detach_suffixes(plural, NOUN)
    for head in re.finditer(_COMPOUND_HEAD, plural) if not plural.isalpha() else ():
        for singular in (*get_irregular(head[0]), *detach_suffixes(head[0], NOUN)):
            yield plural[: head.start()] + singular + plural[head.end() :]


def generate_s_forms(lemma: str) -> set[str]:
    """Return the candidate regular plurals or third-person singular forms of `lemma`."""
    if re.search("[^aeiou]y$", lemma):
        return {lemma[:-1] + "ies", lemma + "s"}
    suffix_rules = [("", "es")] if lemma.endswith(("s", "x", "z", "ch", "sh", "o")) else []
    suffix_rules += [("", "s"), *_PLURAL_ENDINGS]
    return {lemma.removesuffix(old) + new for old, new in suffix_rules if lemma.endswith(old)}


def generate_inflections(lemma: str, adjective: bool = False) -> set[str]:
    """Return `lemma` and its candidate noun and verb forms.

    Comparatives and superlatives are added only if `adjective` is true, because `corner` is not a
    form of `corn`.
    """
    forms = {lemma, *generate_s_forms(lemma)}
    for suffix in ("ed", "ing", "er", "est") if adjective else ("ed", "ing"):
        forms |= generate_suffixed_forms(lemma, suffix)
    for prefix in PREFIXES:
        if lemma.startswith(prefix):
            forms |= {
                prefix + form for form in load_irregular_forms().get(lemma[len(prefix) :], ())
            }
    return forms | {
        re.sub("[ -]", separator, form) for form in forms for separator in (" ", "-", "")
    }


def generate_suffixed_forms(lemma: str, suffix: str) -> set[str]:
    """Return the candidate spellings of `lemma` with `suffix` (`ed`, `ing`, `er` or `est`)."""
    if suffix == "ing" and lemma.endswith("ie"):
        return {lemma[:-2] + "ying"}
    if suffix == "ing" and lemma.endswith(("ee", "oe", "ye", "ge")):
        return {lemma + suffix, lemma[:-1] + suffix}
    if lemma.endswith("e"):
        return {lemma[:-1] + suffix}
    if suffix != "ing" and re.search("[^aeiou]y$", lemma):
        return {lemma[:-1] + "i" + suffix}
    if re.search(_DOUBLES_FINAL_CONSONANT, lemma):
        doubled = lemma + ("k" if lemma.endswith("c") else lemma[-1]) + suffix
        # In a polysyllabic word, doubling depends on stress: `permitted`, but `limited`.
        return {doubled} if re.fullmatch(_ONE_SYLLABLE, lemma) else {doubled, lemma + suffix}
    return {lemma + suffix}


@cache
def load_irregular_forms() -> dict[str, list[str]]:
    """Return the irregular forms in `data/irregular-forms.txt`, by lemma."""
    lines = get_package_data_path("irregular-forms.txt").read_text("utf-8").splitlines()
    return {lemma: forms for lemma, *forms in map(str.split, lines)}


def _add_s_suffix(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.fullmatch(_TAKES_ES, word) else "s")


def _apply_rules(spelling: str, rules: str) -> Iterator[str]:
    for suffix, replacement in _parse_rules(rules):
        if spelling.endswith(suffix):
            yield spelling.removesuffix(suffix) + replacement


@cache
def _parse_rules(rules: str) -> list[list[str]]:
    return [rule.split(":") for rule in rules.split()]
