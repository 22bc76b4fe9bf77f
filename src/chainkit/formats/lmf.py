"""Exporting metaphor and metonymy edges as a WN-LMF 1.4 lexicon extension."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from chainkit.chains.model import Label, Sense, Word
from chainkit.chains.sense_key import split_sense_key
from chainkit.chains.source import Metadata
from chainkit.chains.strip import strip
from chainkit.formats.lmf_lexicon import LmfLexicon
from chainkit.text import escape_control_characters

_XML_PROLOG = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE LexicalResource SYSTEM "http://globalwordnet.github.io/schemas/WN-LMF-1.4.dtd">\n'
)
_DUBLIN_CORE = "https://globalwordnet.github.io/schemas/dc/"
# Relation types: (source to derived sense, derived sense to source).
_RELATIONS = {
    Label.METAPHOR: ("has_metaphor", "metaphor"),
    Label.METONYMY: ("has_metonym", "metonym"),
}

# Open English WordNet's escapes for lemmas in ids, which changed after the 2024 edition.
_OEWN_UNTIL_2024 = str.maketrans(
    {" ": "_", "'": "-ap-", "!": "-ex-", ",": "-cm-", ":": "-cn-", "+": "-pl-", "/": "-sl-"}
)
_OEWN_SINCE_2025 = str.maketrans(
    {"-": "--", "'": "-apos-", "!": "-excl-", ",": "-comma-", "+": "-plus-", "/": "-sol-"}
)
_NAME_START = "A-Z_a-zÀ-ÖØ-öø-˿Ͱ-ͽͿ-\u1fff\u3001-\ud7ff"
_INVALID_NAME_CHARACTER = re.compile(f"[^-.0-9\u0300-\u036f{_NAME_START}]")


class SenseAddress(NamedTuple):
    """The entry id and sense id of a sense in the base lexicon."""

    entry: str
    sense: str


class BaseLexicon(NamedTuple):
    """The lexicon to extend. `find_address` returns None for a sense that it does not contain."""

    id: str
    version: str
    language: str
    find_address: Callable[[Sense], SenseAddress | None]


class LmfExtension(NamedTuple):
    """A serialized extension and its export statistics."""

    xml: bytes
    edge_count: int
    missing_senses: list[str]
    """Senses absent from the base. Their edges are omitted, because `wn` would reject the file."""


def build_extension(words: Iterable[Word], metadata: Metadata, base: BaseLexicon) -> LmfExtension:
    """Build an extension of `base` with each edge of the stripped `words`, in both directions.

    `metadata` supplies its label, version, license and credits.
    """
    relations: dict[SenseAddress, list[dict[str, str]]] = {}
    missing: dict[str, None] = {}
    is_model_labelled = False
    for word in map(strip, words):
        addresses = {sense.id: base.find_address(sense) for sense in word.senses}
        creator_attributes = {"dc:creator": word.annotator or ""} if word.model_labelled else {}
        for sense in word.senses:
            if sense.label not in _RELATIONS or not (parent := word.parent(sense)):
                continue
            source, derived = addresses[parent.id], addresses[sense.id]
            if source is None or derived is None:
                missing_endpoints = (end for end in (parent, sense) if addresses[end.id] is None)
                missing.update(
                    dict.fromkeys(end.key or f"{word.form} {end.id}" for end in missing_endpoints)
                )
                continue
            is_model_labelled |= word.model_labelled
            attributes = dict(creator_attributes)
            if isinstance(sense.edge_probability, float):
                attributes["confidenceScore"] = f"{sense.edge_probability:.4f}"
            directions = (source, derived), (derived, source)
            for relation_type, (start, end) in zip(
                _RELATIONS[sense.label], directions, strict=True
            ):
                relation = {"relType": relation_type, "target": end.sense, **attributes}
                relations.setdefault(start, []).append(relation)
    root = _build_extension_element(metadata, base, is_model_labelled)
    entries: dict[str, Element] = {}
    for address, outgoing in relations.items():
        if address.entry not in entries:
            entries[address.entry] = SubElement(root, "ExternalLexicalEntry", id=address.entry)
        external = SubElement(entries[address.entry], "ExternalSense", id=address.sense)
        for relation in outgoing:
            SubElement(external, "SenseRelation", relation)
    return LmfExtension(
        _serialize_document(root), sum(map(len, relations.values())) // 2, list(missing)
    )


def create_oewn_base(get_lemma: Callable[[Sense], str]) -> BaseLexicon:
    """Return Open English WordNet 2024 as a base, without reading it.

    Its ids are derived from the sense key and from `get_lemma`, which returns a sense's cased
    lemma.
    """

    def find_address(sense: Sense) -> SenseAddress | None:
        if not split_sense_key(sense.key or "")[1]:
            return None
        entry = escape_xml_id(f"oewn-{get_lemma(sense).translate(_OEWN_UNTIL_2024)}-n")
        return SenseAddress(
            entry, escape_xml_id(_format_oewn_id(sense.key or "", _OEWN_UNTIL_2024))
        )

    return BaseLexicon("oewn", "2024", "en", find_address)


def create_base_from_lexicon(lexicon: LmfLexicon) -> BaseLexicon:
    """Return `lexicon` as a base. A sense key matches a sense's id, its `dc:identifier`, or an id
    that encodes the key in Open English WordNet style.
    """
    pairs = [(entry, sense) for entry in lexicon.entries for sense in entry.senses]
    addresses = {sense.key: SenseAddress(entry.id, sense.id) for entry, sense in pairs if sense.key}
    addresses |= {sense.id: SenseAddress(entry.id, sense.id) for entry, sense in pairs}

    def find_address(sense: Sense) -> SenseAddress | None:
        key = sense.key or ""
        candidate_ids = (
            _format_oewn_id(key, escape_table, lexicon.id)
            for escape_table in (_OEWN_UNTIL_2024, _OEWN_SINCE_2025)
        )
        return next(filter(None, map(addresses.get, (key, *candidate_ids))), None)

    return BaseLexicon(lexicon.id, lexicon.version, lexicon.language, find_address)


def build_base_lexicon(
    name: str, version: str, language: str, words: Iterable[Word]
) -> tuple[BaseLexicon, bytes]:
    """Build a base lexicon for `words` that were imported from a table, with one synset per sense.

    `name`, `version` and `language` become its attributes. Returns the base and its XML.
    """
    lexicon_id = escape_xml_id(f"{name}-senses")
    root = _build_lexicon_element("Lexicon", lexicon_id, name, language, version)
    addresses: dict[str | None, SenseAddress] = {}
    synsets = []
    for number, word in enumerate(words, start=1):
        entry = SubElement(root, "LexicalEntry", id=f"{lexicon_id}-word-{number}")
        SubElement(entry, "Lemma", writtenForm=word.form, partOfSpeech="n")
        for sense in word.senses:
            key, synset_id = sense.key or "", f"{lexicon_id}-{number}.{sense.id}-n"
            element_id = (
                key if key == escape_xml_id(key) else f"{lexicon_id}-sense-{number}.{sense.id}"
            )
            addresses[key] = SenseAddress(entry.attrib["id"], element_id)
            SubElement(
                entry, "Sense", {"id": element_id, "synset": synset_id, "dc:identifier": key}
            )
            synsets.append(Element("Synset", id=synset_id, ili="", partOfSpeech="n"))
            SubElement(synsets[-1], "Definition").text = sense.definition
    root.extend(synsets)
    base = BaseLexicon(lexicon_id, version, language, lambda sense: addresses.get(sense.key))
    return base, _serialize_document(root)


def escape_xml_id(text: str) -> str:
    """Convert `text` to a valid XML id by hex-escaping invalid characters."""
    name = _INVALID_NAME_CHARACTER.sub(lambda match: f"-{ord(match[0]):04x}-", text)
    return name if re.match(f"[{_NAME_START}]", name) else f"_{name}"


def _format_oewn_id(key: str, escape_table: dict[int, str], lexicon_id: str = "oewn") -> str:
    lemma, fields = split_sense_key(key)
    return f"{lexicon_id}-{lemma.translate(escape_table)}__{fields.replace(':', '.')}"


def _build_extension_element(
    metadata: Metadata, base: BaseLexicon, is_model_labelled: bool
) -> Element:
    def get_field(field: str) -> str:
        return str(metadata.get(field) or "")

    resource = get_field("resource") or "ChainNet"
    element_id = escape_xml_id("-".join([base.id, *re.findall(r"\w+", resource.lower())]))
    label = resource + (" (has model-labelled relations)" if is_model_labelled else "")
    version = get_field("version") or "1.0"
    root = _build_lexicon_element("LexiconExtension", element_id, label, base.language, version)
    root.attrib |= {"email": get_field("email"), "license": get_field("license")}
    if get_field("author"):
        root.set("dc:creator", get_field("author"))
    files = metadata.get("sources")
    if isinstance(files, list):
        credits = (", ".join(map(str, file.values())) for file in files if isinstance(file, dict))
        root.set("dc:source", "; ".join(credits))
    SubElement(root, "Extends", ref=base.id, version=base.version)
    return root


def _build_lexicon_element(
    tag: str, element_id: str, label: str, language: str, version: str
) -> Element:
    """The DTD requires `email` and `license`, which are left empty for the owner to complete."""
    return Element(
        tag, id=element_id, label=label, language=language, email="", license="", version=version
    )


def _serialize_document(lexicon: Element) -> bytes:
    root = Element("LexicalResource", {"xmlns:dc": _DUBLIN_CORE})
    root.append(lexicon)
    indent(root)
    # XML cannot represent control characters, U+FFFE or U+FFFF.
    text = re.sub("[\ufffe\uffff]", "\ufffd", escape_control_characters(tostring(root, "unicode")))
    return f"{_XML_PROLOG}{text}\n".encode()
