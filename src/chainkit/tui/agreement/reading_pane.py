"""The pane for one reading on the side-by-side screen."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.events import Click

from chainkit.chains.model import MODEL_LABELLED
from chainkit.tui.agreement.review import ADJUDICATED_MARK
from chainkit.tui.agreement.sense_table import DIFFERENCE_MARK, SenseTable, get_row_key
from chainkit.tui.widgets.chain_view import ChainView
from chainkit.tui.widgets.slippage_view import SlippageView


class ReadingPane(Vertical):
    """Shows one reading's chains, and its slippage for the selected sense."""

    DEFAULT_CSS = """
    ReadingPane {
        border: round $border-blurred;
        border-title-color: $text-muted; border-subtitle-color: $text-muted;
    }
    ReadingPane.-current { border: heavy $primary; border-title-color: $primary; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.column_index = 0
        self.chain_view = ChainView()
        self.slippage_view = SlippageView()

    def compose(self) -> ComposeResult:
        yield self.chain_view
        yield VerticalScroll(self.slippage_view, can_focus=False)

    def show_reading(self, table: SenseTable, column_index: int) -> None:
        """Show the reading in column `column_index` of `table`."""
        (_, word), is_kept = table.columns[column_index]
        sense, is_current = (
            table.get_selected_sense(column_index),
            column_index == table.current_column,
        )
        selected_id = sense.id if sense else None
        marks = {
            s.id: DIFFERENCE_MARK
            for s in word.senses
            if table.is_different(column_index, get_row_key(s))
        }
        self.column_index = column_index
        self.set_class(is_current, "-current")
        suffix = f" {ADJUDICATED_MARK} kept" * is_kept
        self.border_title = Text(f"{'▸ ' * is_current}{table.rater_names[column_index]}{suffix}")
        notes = [MODEL_LABELLED] * word.model_labelled + ["unknown word"] * (not word.known)
        self.border_subtitle = " · ".join(notes)
        self.chain_view.show_word(word, selected_id, marks=marks)
        self.slippage_view.show_sense(word, selected_id)

    def on_click(self, event: Click) -> None:
        self.post_message(SenseTable.ColumnSelected(self.column_index))
