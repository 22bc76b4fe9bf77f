"""Parsing words with a run's weights, or with the shipped ones."""

from collections.abc import Callable, Iterable

from chainkit.chains.parses import Parse
from chainkit.runs.run import Run
from chainkit.tasks.parser.metadata import find_weights
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble
from chainkit.tasks.parser.modeling.features import FeatureExtractor
from chainkit.workspace import Workspace


class ParserPredictor:
    """Parses the lexicon's words with the weights of `run`, or the shipped ones if `run` is
    None."""

    def __init__(self, workspace: Workspace, run: Run | None) -> None:
        path, self.metadata = find_weights(workspace, run)
        self._parser = ParserEnsemble.from_file(path)
        self._extractor = FeatureExtractor(workspace.lexicon, self.metadata.config)
        self._progress = workspace.progress

    def parse_forms(self, forms: Iterable[str]) -> list[Parse]:
        """Return the parses of the distinct `forms` that are in the lexicon, in order."""
        features = self._extractor.extract_features(forms, self._progress)
        return self._parser.parse_words(features.values(), self._progress)


def create_predictor(workspace: Workspace, run: Run | None) -> Callable[[str], Parse]:
    """Return the worker's handler, which maps a word form to its parse by `run`."""
    predictor = ParserPredictor(workspace, run)
    return lambda form: predictor.parse_forms([form])[0]
