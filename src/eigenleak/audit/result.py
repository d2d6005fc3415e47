"""What the audit functions return."""

from html import escape
from typing import Any

_COLOURS = {"over-limit": "#b3261e", "not-shown-over-limit": "#1b6e3c", "inconclusive": "#8a5a00"}


class AuditResult(dict[str, Any]):
    """All that `audit.json` holds, and the path of the `page`. Printed, or in a notebook, it shows the answer."""

    def _sentences(self) -> list[str]:
        policy, sentences = self["policy"], []
        if (tpr := self.get("tpr")) and self["attacks"]:
            sentences.append(
                f"An attacker picks out {tpr['value']:.2%} of the training records ({tpr['low']:.2%} to "
                f"{tpr['high']:.2%}) while wrongly picking {policy['fpr']:.2%} of other records. The limit is "
                f"{policy['limit']:.2%}."
            )
        sentences += [*self["reasons"], *self["notes"]]
        if self.get("next"):
            sentences.append(f"Next: {self['next']}")
        return [*sentences, f"Page: {self['page']}"]

    def __str__(self) -> str:
        return "\n".join([f"{self['name']}: {self['outcome']}", *self._sentences()])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in self._sentences())
        return (
            f'<div style="border-left: 6px solid {_COLOURS[self["outcome"]]}; padding: 0 1em; max-width: 46em">'
            f"<h3>{escape(self['name'])}: {self['outcome']}</h3>{paragraphs}</div>"
        )
