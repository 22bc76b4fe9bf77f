"""The pinned version of each dataset: its URL and the checksums of its files."""

from typing import NamedTuple

_CHAINNET_URL = (
    "https://raw.githubusercontent.com/rowanhm/ChainNet/adc7ba259c081b4bff9fdfba8f9ab715ce0d8012"
)


class DatasetPin(NamedTuple):
    """One version of a dataset. `title` is its name in messages."""

    title: str
    url: str
    """The URL of the directory that contains the files."""
    directory: str
    """The path of the files, relative to the mirror or to the download directory."""
    checksums: dict[str, str]
    """The SHA-256 of each file, by name.

    With a prefix such as `*.xml:`, it is the digest of the matching members of a zip archive, which
    does not change if the archive is repacked.
    """


DATASET_PINS = {
    "chainnet": DatasetPin(
        "ChainNet 1.0",
        f"{_CHAINNET_URL}/data",
        "chainnet/data",
        {"chainnet.json": "ce334793e1cd232bf92cd015a3eccf88d9267dfaaa6249e93c8ad839c52f9c88"},
    ),
    "study": DatasetPin(
        "ChainNet's agreement study",
        f"{_CHAINNET_URL}/bin/collection/output",
        "chainnet/bin/collection/output",
        {
            "annotator01.pkl": "4d5dd0fe62998546299346cfdfd876884d0b0fdb68e5df6484f9f40aaeb3e55a",
            "annotator02.pkl": "e3630d66a962780e5e1db406121e13cd9d17fdab47d4ed59acf12c4c9d72da8f",
            "annotator03.pkl": "9e0d3b482c69815ede924ca20e319ebbc28e6cdd876605047c0545c35c207aa0",
            "author.pkl": "86ce1ab544ad5dad40101c0600f7a1676d989f2f300fbcd0920329933626efe5",
        },
    ),
    "semcor": DatasetPin(
        "SemCor 3.0",
        "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora",
        "nltk/corpora",
        {"semcor.zip": "*.xml:09759027f5e91978ba72509db2ef2b2baae30e880d7549225811b898af02cf17"},
    ),
    "wsd-eval": DatasetPin(
        "the WSD evaluation sets",
        "https://raw.githubusercontent.com/HSLCY/GlossBERT/"
        "64d282d5bae75064fc1a0b35fae8b250538411ec/Evaluation_Datasets/ALL",
        "wsd-eval",
        {
            "ALL.data.xml": "27a9da01b6d4a1e4dc7c76d15148a38eaa56cc0df371cae4416d04e541b6fe36",
            "ALL.gold.key.txt": "0bf2ffc38f572587c72b59ea928da676423b99b5a54bd1a83eb4848b517d3170",
        },
    ),
    "impli": DatasetPin(
        "IMPLI",
        "https://raw.githubusercontent.com/UKPLab/acl2022-impli/"
        "d43c272c895c773b311018d51ab65f592c6699bb",
        "impli",
        {
            "idioms/adversarial_definition_ne_magpie.tsv": (
                "fa7eb74d21b097573120b19dd4fb46b95a6a2ce0e8e8d6ec9d24a7fff68d044d"
            ),
            "idioms/adversarial_definition_ne_pie.tsv": (
                "98e77b48e05034986afaa147a2f399b6e5005ac1eab266906d856252740ca2d4"
            ),
            "idioms/adversarial_definition_ne_semeval.tsv": (
                "67b1dfcb79416bd99675e3e727ca97d29b46a757abcf0527eda599db663e15af"
            ),
            "idioms/fig_context_magpie_e.tsv": (
                "d6e9b2de5b1c906e328ca21e74659d13a1ba48233f7419da42695933225c54f7"
            ),
            "idioms/fig_context_pie_e.tsv": (
                "87d9aed4269843f6c693c4fe9b295ec4d3db6855dd309ab75f7ee88f02235a7b"
            ),
            "idioms/fig_context_semeval_e.tsv": (
                "d3b02396681f0eed41d856d94b17a185c926ae7de9d674a0d76f91b0bd2b84ab"
            ),
            "idioms/lit_context_magpie_ne.tsv": (
                "ac99995992baa58f1e27155c0267ae23bda7bf47d936a6fe2b42e24f3110ea22"
            ),
            "idioms/lit_context_pie_ne.tsv": (
                "43bc4e8ccb80b65a3d67b0549c7fa732220f7e14384926736e7bc30c4fab8592"
            ),
            "idioms/lit_context_semeval_ne.tsv": (
                "c0eade4bd5fbe81acbc16a6e37b1ecb872cb67e16f65aa278eef701f0d16a3d0"
            ),
            "idioms/manual_antonyms_ne.tsv": (
                "f7803d1cdcc6f7af00a9c9a7e2bcc7fd96206f7f888ab8b98950a78247de3ce2"
            ),
            "idioms/manual_e.tsv": (
                "542c23cfba5cd40d043777927ab44f44515f7766a21676f254ea85109c298dc5"
            ),
            "idioms/manual_ne.tsv": (
                "cfc0104a897631d77747df1f98ed37c2bb619a89a60bbf03f649462ee0a92214"
            ),
            "metaphors/manual_e.tsv": (
                "69b81a702cc636f5b54b070b2d551d55b5cade593c78af5c4dc44cc74ac55300"
            ),
            "metaphors/manual_ne.tsv": (
                "a877ccfe0dc1b1e6b48537cc1866237a2a4dde1f4277e27afcfc882b3bb8cbe0"
            ),
            "metaphors/replacement_cc_e.tsv": (
                "bcd32bc5e28ced175d3e2b241cb064a55da4e03d61dda523702bb2ad0e6779d5"
            ),
            "metaphors/replacement_tsvetkov_e.tsv": (
                "ba9b4b32bd29a9ad8543cf3f2ec4f9fc6b5425b6e7044942c62efe6952fb9b00"
            ),
        },
    ),
    "figqa": DatasetPin(
        "Fig-QA",
        "https://raw.githubusercontent.com/nightingal3/Fig-QA/"
        "fb638f847fb6ef0f336c6f6fd71a3a5311d0b48b/data",
        "figqa/data",
        {
            "commonsense_annotation/dev.csv": (
                "9be6ccc9aa07ecd3ecc0ebc226777176deb53e019b90e03969be54c7f9e5b0b5"
            ),
            "filtered/dev.csv": "1de37acbec7f79bf75b2ee1c1e1194636cfd5501e6408aa236e9f08f2a574188",
            "filtered/train_xl.csv": (
                "22e8b2dcc639680ba203196dfa16e9765932801c5f996fa665473742f9edfbe0"
            ),
        },
    ),
}
