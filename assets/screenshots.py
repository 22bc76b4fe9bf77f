"""Regenerate the screenshots from the running app: `python -m assets.screenshots [NAME…]`.

They show the model-labelled sample, since the published ChainNet may not be redistributed, and
real models' output on model-written text. The FLU screenshot uses your project's runs.
"""

import asyncio
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from assets import synthetic_data
from chainkit.sources.sample import SAMPLE_READINGS
from chainkit.tui.app import ChainkitApp
from chainkit.workspace import Workspace

TERMINAL_SIZE = (120, 32)


class ScreenshotSpec(NamedTuple):
    """The page, key presses and project data for one screenshot."""

    page: str
    keys: Sequence[str] = ()
    """Each key is pressed after the workers started by the previous key have finished."""
    app_options: Mapping[str, Any] = {}
    """Keyword arguments for ChainkitApp."""
    setup: Callable[[Workspace], object] = lambda workspace: None
    """Adds the data that the screen requires, such as a dataset or a run, to the empty project."""


FEATURE_KEYS = [*"is narrow", "enter", *"can turn", "ctrl+l", "enter", "enter", "ctrl+l"]
FEATURE_KEYS += [*"is part of a body", "tab", *["backspace"] * 4, *"bottle"]
SENTENCE = "She finally grasped the idea."
SCREENSHOTS = {
    "browse": ScreenshotSpec("browse", [*"neck"]),
    "annotate": ScreenshotSpec("annotate", [*"cmama", *FEATURE_KEYS], {"words": ["neck"]}),
    "agreement": ScreenshotSpec("agreement", ["enter"], {"raters": list(SAMPLE_READINGS)}),
    "parser": ScreenshotSpec("parser", ["g", *"sample", "enter", "e"], {"word": "neck"}),
    "patterns": ScreenshotSpec("patterns", [], {"word": "neck"}),
    "ranking": ScreenshotSpec("sworme", ["e", *SENTENCE, "enter", "left", "left"]),
    "trials": ScreenshotSpec("sworme", ["t"], setup=synthetic_data.train_sworme),
    "flu": ScreenshotSpec(
        "flu", setup=lambda workspace: synthetic_data.predict_pairs(workspace, Workspace.open())
    ),
}


async def capture_screenshot(spec: ScreenshotSpec, workspace: Workspace) -> str:
    """Run the app on `workspace` as `spec` describes, and return the screen as SVG."""
    workspace.save_annotator("you")
    spec.setup(workspace)
    app = ChainkitApp(workspace, spec.page, **{"source": "sample", **spec.app_options})
    async with app.run_test(size=TERMINAL_SIZE) as pilot:

        async def wait_for_workers() -> None:
            await pilot.pause()
            while any(not worker.is_finished for worker in app.workers):
                await pilot.pause(0.1)

        await pilot.pause(1)
        for key in spec.keys:
            await wait_for_workers()
            await pilot.press(key)
        await wait_for_workers()
        await pilot.pause(1)
        return app.export_screenshot(title="chainkit", simplify=True)


def replace_web_fonts(svg: str) -> str:
    """Replace the web fonts in `svg` with local fonts, since viewers block web fonts in images."""
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, monospace")
    svg = svg.replace("font-size: 20px", "font-size: 20.26px")  # to fill each cell
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


def main() -> None:
    """Write the screenshots named on the command line, or all of them, next to this file."""
    names = sys.argv[1:] or list(SCREENSHOTS)
    if unknown := [name for name in names if name not in SCREENSHOTS]:
        sys.exit(f"No screenshot is called {unknown[0]}. Available: {', '.join(SCREENSHOTS)}.")
    with (  # use the user's cache, but not their settings
        tempfile.TemporaryDirectory() as temporary_directory,
        patch(
            "chainkit.settings.get_settings_path",
            lambda: Path(temporary_directory, "settings.json"),
        ),
    ):
        for name in names:
            workspace = Workspace.open(Path(temporary_directory, name))
            svg = replace_web_fonts(asyncio.run(capture_screenshot(SCREENSHOTS[name], workspace)))
            Path(__file__).with_name(f"{name}.svg").write_text(svg, "utf-8")


if __name__ == "__main__":
    main()
