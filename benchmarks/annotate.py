"""Compare keystrokes in Annotate with clicks in the ChainNet authors' tool, on published words.

python -m benchmarks.annotate [--words N] [--seed N] [--suggestions]
"""

import argparse
import asyncio
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from benchmarks.scripted_annotator import (
    ScriptedAnnotator,
    count_reference_tool_clicks,
    normalize_annotation,
)
from benchmarks.timing import create_temporary_home, report_measurement
from chainkit.chains.model import Word
from chainkit.project import submissions
from chainkit.tasks.parser.splits import create_paper_split
from chainkit.tui.app import ChainkitApp
from chainkit.workspace import Workspace


async def replay_annotations(
    project_directory: Path,
    words: Sequence[Word],
    suggestions: Literal["none", "unseen", "shown"] = "none",
) -> int:
    """Enter `words` in the Annotate screen, and return the number of non-text keystrokes.

    Asserts that each stored annotation equals the published one.

    Args:
        project_directory: The directory for a new project.
        words: The published annotations to enter.
        suggestions: "none" uses no parser suggestions, "unseen" applies them without a preview, and
            "shown" previews them and applies those that are correct.
    """
    workspace = Workspace.open(project_directory)
    app = ChainkitApp(workspace, "annotate", words=[word.form for word in words])
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.pause()
        annotator = ScriptedAnnotator(app)
        if suggestions == "shown":
            await annotator.press_keys("G")
        for word in words:
            await annotator.enter_annotation(word, suggestions == "unseen")
            [stored] = submissions.load_latest(workspace.project, workspace.annotator, word.form)
            assert normalize_annotation(stored.word) == normalize_annotation(word), (
                normalize_annotation(stored.word),
                normalize_annotation(word),
            )
    return annotator.command_key_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument(
        "--suggestions",
        action="store_true",
        help="also measure parser suggestions, on the test split",
    )
    options = parser.parse_args()
    with create_temporary_home() as home:
        published = list(Workspace.open().open_source("chainnet"))
        if options.suggestions:
            test_forms = set(create_paper_split([word.form for word in published]).test)
            published = [word for word in published if word.form in test_forms]
        valid_words = [word for word in published if word.form != "prospect"]
        words = random.Random(options.seed).sample(valid_words, options.words)
        click_count = sum(map(count_reference_tool_clicks, words))
        key_count = asyncio.run(replay_annotations(home / "plain", words))
        print(f"{len(words)} words, all equal to the published ones")
        report_measurement("ChainNet's own tool", click_count, "clicks")
        report_measurement("Annotate", key_count, "keys")
        report_measurement(
            "Annotate's keys, against that tool's clicks", key_count / click_count, at_most=0.7
        )
        for mode in ("shown", "unseen") if options.suggestions else ():
            assisted_key_count = asyncio.run(replay_annotations(home / mode, words, mode))
            report_measurement(
                f"Keys saved by suggestions, {mode}",
                100 * (1 - assisted_key_count / key_count),
                "%",
            )


if __name__ == "__main__":
    main()
