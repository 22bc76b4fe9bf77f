"""Invariants of all commands: Ctrl+C prints a hint, and no control code reaches the output."""

import json
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import Label, Verdict
from chainkit.corpus.sentences import Token
from chainkit.formats.release import write_release
from chainkit.lexicon.custom import Inventory
from chainkit.lexicon.records import SenseEntry
from chainkit.project import assignment, submissions
from chainkit.project.inventory import set_lexicon
from chainkit.workspace import Workspace
from tests import synthetic_wordnet
from tests.fault_injection import needs_linux, run_forked_command
from tests.project_factories import make_star_word
from tests.test_docs import COMMANDS

pytestmark = needs_linux

CONTROL_CODES = "\x1b]0;title\x07\x1b[2J\x9b31m\x7f\x08"
WORD = f"sol{CONTROL_CODES}"
CONTROL_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def build_arguments(path):
    """Return the command `path` with a value for each required parameter."""
    arguments = list(path)
    for parameter in COMMANDS[path].params:
        if parameter.required:
            arguments += [name for name in parameter.opts[:1] if name.startswith("-")]
            arguments.append({"task": "impli", "version": "1"}.get(parameter.name, "x"))
    return arguments


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_sigint_exits_with_status_130_and_hint(path):
    def install_interrupt_hook():
        def interrupt_on_entry(frame, event, _):
            module = frame.f_globals.get("__name__", "")
            is_command = frame.f_code is COMMANDS[path].callback.__wrapped__.__code__
            if event == "call" and (is_command or module == "chainkit.cli.word_output"):
                signal.raise_signal(signal.SIGINT)

        sys.setprofile(interrupt_on_entry)

    status, output = run_forked_command(*build_arguments(path), fault=install_interrupt_hook)
    assert (status, "run the same command again" in output) == (130, True), output


def add_control_codes(word, annotator):
    word = edits.add_feature(word, "1", f"is warm{CONTROL_CODES}")
    if word.sense("2").label is Label.METAPHOR:
        feature = word.sense("1").features[0]
        word = edits.judge_feature(
            word, "2", feature.id, Verdict.MODIFIED, f"is kind{CONTROL_CODES}"
        )
    return replace(word, annotator=annotator)


@pytest.fixture(scope="module")
def control_code_files(tmp_path_factory):
    """A directory of projects and files with control codes in every user-supplied string."""
    directory = tmp_path_factory.mktemp("codes")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHAINKIT_HOME", str(directory / "home"))
        patch.chdir(directory)
        workspace = Workspace.open(f"own{CONTROL_CODES}")
        senses = {
            form: [
                SenseEntry(f"{form}.{n}", None, 0, f"meaning {n}{CONTROL_CODES}") for n in (1, 2)
            ]
            for form in (WORD, f"mar{CONTROL_CODES}", f"luz{CONTROL_CODES}")
        }
        set_lexicon(workspace.project, Inventory(f"senses{CONTROL_CODES}", "es", senses))
        assignment.assign_words(
            workspace.project,
            [WORD],
            ["ana", "ben"],
            name=f"batch{CONTROL_CODES}",
            overlap_fraction=1,
        )
        for name, label in (("ana", Label.METAPHOR), ("ben", Label.METONYMY)):
            word = add_control_codes(make_star_word(workspace, WORD, label), name + CONTROL_CODES)
            submissions.submit_readings(
                workspace.project, name, (word,), note=f"note{CONTROL_CODES}"
            )
            write_release(Path(f"{name}{CONTROL_CODES}.json"), [word], {"resource": CONTROL_CODES})
        write_release(Path(f"faulty{CONTROL_CODES}.json"), [workspace.lexicon.get_word(WORD)], {})
        Path(f"list{CONTROL_CODES}.txt").write_text(
            f'"mar{CONTROL_CODES}"\t1\n"unknown{CONTROL_CODES}"\t2\n'
        )
        rows = "".join(f'"{form}",{n},{n}\n' for form in (WORD, CONTROL_CODES) for n in (1, 2))
        Path(f"clusters{CONTROL_CODES}.csv").write_text(f"word,sense,cluster\n{rows}")
        Path(f"senses{CONTROL_CODES}.csv").write_text(f"word,id,definition\n{rows}")
        synthetic_wordnet.install_wordnet()
        words = [
            synthetic_wordnet.make_annotated_word(form, lost_feature=f"has fur{CONTROL_CODES}")
            for form in ("fly", "goose")
        ]
        write_release(Path(f"toy{CONTROL_CODES}.json"), words, {"resource": CONTROL_CODES})
        tagged = [
            replace(
                sentence,
                tokens=(*sentence.tokens, Token(CONTROL_CODES)),
                id=CONTROL_CODES,
                tagged_by=CONTROL_CODES,
            )
            for sentence in synthetic_wordnet.make_alternating_sentences(
                synthetic_wordnet.WORDS[:6]
            )
        ]
        synthetic_wordnet.write_jsonl(Path(f"text{CONTROL_CODES}.jsonl"), tagged)
        assert not run_forked_command(
            "sworme", "build", "--corpus", f"text{CONTROL_CODES}.jsonl", "--pos", "n"
        ).status
    return directory


@pytest.fixture
def run_with_control_codes(control_code_files, tmp_path, monkeypatch):
    """A function that runs a command line, with each `*` replaced by `CONTROL_CODES`."""
    shutil.copytree(control_code_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda line, **options: run_forked_command(
        *line.replace("*", CONTROL_CODES).split(" "), **options
    )


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{line} --project own*"
            for line in (
                "show sol*",
                "show mar*",
                "agree",
                "agree ana*.json ben*.json",
                "adjudicate list",
                "adjudicate keep sol* ana*.json --as lead*",
                "adjudicate accept",
                "homonymy clusters*.csv --source ana",
                "coverage --source toy*.json",
                "import ana*.json toy*.json --allow-foreign --as cy*",
                "export --source ana*.json -o out*.csv",
                "queue create --for cy* --words list*.txt --name next*",
                "queue list",
                "queue notes",
                "queue history sol*",
                "queue hand-out ana -o out*.chainkit",
                "queue hand-in --as ana -o in*.chainkit",
                "parser score ana*.json ben*.json",
            )
        ),
        "validate faulty*.json",
        "init new* --lexicon senses*.csv",
        "patterns --source toy*.json",
        "patterns --like fly --source toy*.json",
        "patterns --from anm --to hum --source toy*.json",
        "sworme build --corpus text*.jsonl --pos n --name again",
        "sworme show",
    ],
)
@pytest.mark.parametrize("options", ["", " --json"])
def test_commands_escape_control_codes_in_user_data(run_with_control_codes, line, options):
    status, output = run_with_control_codes(line + options)
    assert (status, CONTROL_PATTERN.search(output)) == (line.startswith("validate"), None), output


def test_control_codes_are_escaped_in_json_and_shown_as_symbols_on_terminal(run_with_control_codes):
    word = json.loads(run_with_control_codes("show sol* --source ana --project own* --json").output)
    assert word["wordform"] == WORD
    for line in ("show sol*", "export --source ana --format csv -o /dev/stdout"):
        output = run_with_control_codes(f"{line} --project own*", terminal=True).output
        assert "meaning 1␛]0;title␇" in output
        assert not re.search("\x1b]0|\x1b\\[2J|[\x07\x08\x7f\x9b]", output)


@pytest.mark.parametrize(
    "line",
    [
        "x*",
        "queue x*",
        "show x*",
        "show --x*",
        "show sol x*",
        "show fly --source x*",
        "validate x*.json",
        "import faulty*.json",
        "export --format x* -o out",
        "export --project own* -o out.json",
        "queue create --for ana --size x*",
        "queue create --for ana --overlap x*",
        "queue open list*.txt",
        "data fetch x*",
        "runs stop x*",
        "runs watch x*",
        "parser eval x*",
        "flu eval x*",
        "sworme eval x*",
        "sworme show x*",
        "corpus tag x*.txt -o out",
    ],
)
def test_errors_escape_control_codes(run_with_control_codes, line):
    status, output = run_with_control_codes(line)
    assert status and not CONTROL_PATTERN.search(output), output
