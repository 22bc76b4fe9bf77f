"""Importing torch or NLTK takes seconds, so only training may import them."""

import re
import subprocess
import sys

import pytest

HEAVY_MODULES = {"torch", "transformers", "accelerate", "nltk", "spacy"}
OPEN_ALL_SCREENS_SCRIPT = """
import asyncio
from chainkit.workspace import Workspace
from chainkit.tui.app import ChainkitApp
from chainkit.tui.pages import PAGES

async def open_all_screens():
    app = ChainkitApp(Workspace.open(), word="hoja")
    async with app.run_test() as pilot:
        for page in PAGES:
            await pilot.press(page.key)
            await pilot.pause()
            assert app.screen.PAGE_NAME == page.name

asyncio.run(open_all_screens())
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "chainkit", "--help"],
        ["-m", "chainkit", "show", "hoja"],
        ["-c", OPEN_ALL_SCREENS_SCRIPT],
    ],
    ids=["help", "show", "screens"],
)
def test_cli_and_screens_import_no_heavy_modules(spanish_workspace, arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    loaded = set(re.findall(r"^import time:.*\| +(\w+)", result.stderr, re.MULTILINE))
    assert "chainkit" in loaded
    assert not loaded & HEAVY_MODULES
