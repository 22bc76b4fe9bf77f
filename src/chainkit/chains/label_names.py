"""Display names of the labels. Lay names reduce annotators' errors (ChainNet paper, §4.1)."""

from typing import NamedTuple

from chainkit.chains.model import Label


class LabelNames(NamedTuple):
    """The display name of each label. The field names are the values of `Label`."""

    prototype: str
    metaphor: str
    metonymy: str

    def get_name(self, label: Label | None) -> str:
        """Return the display name of `label`, or "unlabelled" for None."""
        return "unlabelled" if label is None else str(getattr(self, label.value))

    def format_with_article(self, label: Label) -> str:
        """Return the noun phrase for a sense with `label`, such as "a core sense"."""
        noun = {"core": "core sense", "metonymy": "metonym"}.get(
            self.get_name(label), self.get_name(label)
        )
        return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


PAPER_NAMES = LabelNames("prototype", "metaphor", "metonymy")
LAY_NAMES = LabelNames("core", "metaphor", "association")
LABEL_NAMES_BY_SETTING = {"paper": PAPER_NAMES, "lay": LAY_NAMES}
