"""Parser hyperparameters, presets and run options. Imports no torch, so `--help` stays fast."""

from enum import StrEnum

from msgspec import Struct, field

from chainkit.model_names import MINILM, MPNET, MULTILINGUAL
from chainkit.runs.registry import PARSER

KIND = PARSER.name


class ParserArchitecture(StrEnum):
    """The values of `--model`."""

    CHAINKIT = "chainkit"
    BIAFFINE = "biaffine"
    MPD = "mpd"
    STAR = "star"
    RANDOM = "random"

    @property
    def is_trainable(self) -> bool:
        return self not in (ParserArchitecture.STAR, ParserArchitecture.RANDOM)


class ParserPreset(StrEnum):
    """The values of `--preset`."""

    DEFAULT = "default"
    STRONG = "strong"
    MULTILINGUAL = "multilingual"
    ADAPT = "adapt"
    PAPER = "paper"


MODEL_DESCRIPTIONS = {
    ParserArchitecture.CHAINKIT: "the strongest",
    ParserArchitecture.BIAFFINE: "the paper's biaffine parser",
    ParserArchitecture.MPD: "the paper's MPD with MST",
    ParserArchitecture.STAR: "every sense a metaphor of the first",
    ParserArchitecture.RANDOM: "the paper's random baseline",
}
PRESET_DESCRIPTIONS = {
    ParserPreset.STRONG: "larger encoders, and slower",
    ParserPreset.MULTILINGUAL: "definitions alone, in any language",
    ParserPreset.ADAPT: "the shipped weights, tuned on a few words",
    ParserPreset.PAPER: "the paper's settings, for biaffine and mpd only",
}
"""The help text of the presets other than `ParserPreset.DEFAULT`."""


class SplitName(StrEnum):
    """One part of a `ParserSplit`, or all three."""

    DEV = "dev"
    TEST = "test"
    TRAIN = "train"
    ALL = "all"


class ParserConfig(Struct, frozen=True, kw_only=True):
    """The architecture and training hyperparameters of a parser."""

    model: ParserArchitecture = ParserArchitecture.CHAINKIT
    encoders: tuple[str, ...] = (MINILM,)
    wordnet: bool = True
    """Whether to use WordNet features in addition to the definitions."""
    ensemble_size: int = field(default=4, name="members")
    """The number of networks, trained with different seeds, whose probabilities are averaged."""
    epochs: int = 5
    learning_rate: float = field(default=4e-3, name="rate")
    warm_start: bool = field(default=False, name="adapts")
    """Whether to initialize from the shipped weights."""
    arc_hidden_size: int = field(default=500, name="arc_width")
    """The hidden size of the biaffine parser's arc scorer."""
    words_per_batch: int | None = None
    """None: batches of words with equal sense counts, of about `SENSES_PER_STEP` senses."""
    beta2: float | None = None
    """AdamW's β₂. None: 0.9 for the biaffine parser, and 0.999 for the others."""


PARSER_PRESETS = {
    ParserPreset.DEFAULT: ParserConfig(),
    ParserPreset.STRONG: ParserConfig(encoders=(MPNET, MINILM)),
    ParserPreset.MULTILINGUAL: ParserConfig(encoders=(MULTILINGUAL,), wordnet=False, epochs=9),
    ParserPreset.ADAPT: ParserConfig(epochs=5, learning_rate=3e-4, warm_start=True),
}
APPENDIX_C_OVERRIDES = {
    "learning_rate": 5e-5,
    "arc_hidden_size": 2048,
    "words_per_batch": 32,
    "beta2": 0.9,
    "epochs": 1000,
}
"""The preset `paper`, as overrides of `BASELINE_CONFIGS`. The paper has no limit on epochs."""
BASELINE_CONFIGS = {
    ParserArchitecture.BIAFFINE: ParserConfig(
        model=ParserArchitecture.BIAFFINE,
        wordnet=False,
        ensemble_size=1,
        epochs=100,
        learning_rate=2e-3,
    ),
    ParserArchitecture.MPD: ParserConfig(
        model=ParserArchitecture.MPD, wordnet=False, ensemble_size=1, epochs=100, learning_rate=5e-3
    ),
    ParserArchitecture.STAR: ParserConfig(
        model=ParserArchitecture.STAR, encoders=(), wordnet=False, ensemble_size=0
    ),
    ParserArchitecture.RANDOM: ParserConfig(
        model=ParserArchitecture.RANDOM, encoders=(), wordnet=False, ensemble_size=0
    ),
}


class ParserRunOptions(Struct, kw_only=True):
    """The options stored in a run's config."""

    model: ParserArchitecture
    preset: ParserPreset | None = None
    source: str
    config: ParserConfig = field(name="recipe")
    parse_all: bool = False
    ship_to: str | None = None
    """The output directory of a run that rebuilds the shipped files."""
