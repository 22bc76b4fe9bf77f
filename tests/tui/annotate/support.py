"""A test driver for the Annotate screen."""

from contextlib import asynccontextmanager

from benchmarks.scripted_annotator import ScriptedAnnotator
from chainkit.project import submissions
from chainkit.tui.app import ChainkitApp
from chainkit.workspace import Workspace
from tests.tui.support import get_notification_text, get_screen_text


class AnnotateDriver(ScriptedAnnotator):
    """Sends keys to the Annotate screen, and exposes the editor's state for assertions."""

    async def send_keys(self, keys):
        """Send `keys` in one burst. Literal text is quoted: `c m 'is flat' enter`."""
        key_names = []
        for index, part in enumerate(keys.split("'")):
            key_names += [*part] if index % 2 else part.split()
        await self.press_keys(*key_names)
        await self.pilot.pause()

    @property
    def shape(self):
        codes = {None: "-", "prototype": "p", "metaphor": "m", "metonymy": "a"}
        return " ".join(codes[s.label] + (s.parent or "") for s in self.editor.word.senses)

    def list_features(self, sense_id):
        return [(f.verdict, f.text) for f in self.editor.word.sense(sense_id).features]

    @property
    def notification_text(self):
        return get_notification_text(self.app)

    @property
    def screen_text(self):
        return get_screen_text(self.app)

    def list_submissions(self, form=None):
        return submissions.load_history(self.app.workspace.project, form=form)


@asynccontextmanager
async def open_annotate_screen(*words, name="ana", size=(80, 24)):
    """Run the app on Annotate as annotator `name`, with `words` requested, and yield a driver."""
    workspace = Workspace.open()
    workspace.save_annotator(name)
    app = ChainkitApp(workspace, "annotate", words=words)
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        annotator = AnnotateDriver(app)
        annotator.pilot = pilot
        yield annotator
