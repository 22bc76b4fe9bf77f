import subprocess
import sys
from unittest.mock import Mock

from chainkit.runs.detached import start_detached_module


def test_start_detached_module_detaches_from_console_on_windows(monkeypatch):
    popen = Mock()
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", popen)
        patch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
        patch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
        patch.setattr(sys, "platform", "win32")
        start_detached_module("chainkit", [], Mock())
    assert popen.call_args.kwargs["creationflags"] == 0x08000200
