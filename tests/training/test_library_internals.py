"""Undocumented behaviour of dependencies that chainkit relies on. An upgrade may fail these."""

import errno
import signal
import subprocess
import sys

import pytest

from chainkit.errors import ChainkitError, UsageError
from chainkit.tasks.sworme.config import SwormeConfig

WRITE_PAST_FILE_SIZE_LIMIT = """
import resource, signal, sys
import numpy
from safetensors.numpy import save_file

signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
save_file({"weight": numpy.zeros(1000)}, sys.argv[1])
"""


def test_msgspec_error_text_separates_the_cause_from_the_field_path():
    with pytest.raises(UsageError) as caught:
        SwormeConfig().apply_overrides({"width": "wide"})
    assert caught.value.title == "Invalid setting width=wide"
    assert caught.value.message == "Expected `int`, got `str`."


def test_safetensors_error_text_contains_the_errno(tmp_path):
    torch = pytest.importorskip("torch", reason="needs the models extra")
    resource = pytest.importorskip("resource", reason="needs a limit on the size of files")
    from chainkit.training.checkpoints import save_weights

    model, limits = torch.nn.Linear(32, 32), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(ChainkitError) as caught:
            save_weights(tmp_path / "model.safetensors", model)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.__cause__.errno == errno.EFBIG


def test_safetensors_save_file_leaves_only_tmp_file_when_killed(tmp_path):
    """Resuming a run deletes `checkpoints/.tmp*`."""
    pytest.importorskip("safetensors", reason="needs the models extra")
    pytest.importorskip("resource", reason="needs a limit on the size of files")
    command = [
        sys.executable,
        "-B",
        "-c",
        WRITE_PAST_FILE_SIZE_LIMIT,
        tmp_path / "model.safetensors",
    ]
    assert subprocess.run(command).returncode == -signal.SIGXFSZ
    assert [path.name[:4] for path in tmp_path.iterdir()] == [".tmp"]
