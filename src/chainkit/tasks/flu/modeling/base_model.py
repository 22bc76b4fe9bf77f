"""The pretrained model under a run's weights, pinned to the version that training started on."""

from dataclasses import replace
from pathlib import Path

from chainkit.errors import ChainkitError
from chainkit.runs.run import Run
from chainkit.storage.files import write_bytes
from chainkit.tasks.flu.config import FluRunOptions
from chainkit.training import distributed
from chainkit.training.pretrained import PretrainedLoader

VERSION_FILE = "model-version.txt"


def open_base_model(run: Run) -> PretrainedLoader:
    """Return the base model of `run`: a hub model at the pinned commit, or a model directory, whose
    content must be unchanged.
    """
    options, version_path = run.load_options(FluRunOptions), run.directory / VERSION_FILE
    pretrained = PretrainedLoader(options.config.model, repeats_bos=options.repeats_bos)
    if not version_path.exists():
        return pretrained
    pinned_version = version_path.read_text("ascii").strip()
    if not Path(pretrained.name).is_dir():
        return replace(pretrained, revision=pinned_version)
    if pretrained.version != pinned_version:
        raise ChainkitError(
            f"The model in {pretrained.name} has changed",
            f"The run “{run.name}” was trained on other weights or another tokenizer. "
            "Restore that directory, or start a new run.",
        )
    return pretrained


def pin_base_model(run: Run) -> None:
    """Record the model's version, unless an earlier start of `run` has."""
    version_path = run.directory / VERSION_FILE
    if distributed.get_rank() == 0 and not version_path.exists():
        write_bytes(
            version_path,
            PretrainedLoader(run.load_options(FluRunOptions).config.model).version.encode(),
        )
    distributed.wait_for_processes()
