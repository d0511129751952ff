"""Highlights a form's values in the text that they were taken from."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from markupsafe import Markup

from handraise.inbox.fields import FieldView, quotable
from handraise.kinds.quoting import SourceText

MOST_VALUES, MOST_PLACES = 300, 20


class Marker:
    """A mark names its fields in `data-of`. Another draft's value is named FIELD:NUMBER, and starts unlit."""

    def __init__(self, fields: Iterable[FieldView]) -> None:
        self._quotes: list[tuple[str, str, str | float]] = []
        others = []
        for field in fields:
            tone = "doubt" if field.doubtful else "own"
            self._quotes += [(field.id, tone, value) for value in quotable(field.value)]
            for number, other in enumerate(field.others, 1):
                others += [(f"{field.id}:{number}", "", value) for value in quotable(other.value)]
        self._quotes = [*self._quotes, *others][:MOST_VALUES]

    def __call__(self, text: str) -> Markup:
        source, edges = SourceText(text), defaultdict[int, list[tuple[str, str, int]]](list)
        for name, tone, value in self._quotes:
            for start, end in source.spans(value)[-MOST_PLACES:] if source.holds(value) else ():
                edges[start].append((name, tone, 1))
                edges[end].append((name, tone, -1))
        parts, depth = [], defaultdict[tuple[str, str], int](int)
        for start, end in pairwise(sorted({0, len(text), *edges})):
            for name, tone, step in edges.get(start, ()):
                depth[name, tone] += step
            if marks := [mark for mark, count in depth.items() if count]:
                names, tones = (" ".join(dict.fromkeys(each)) for each in zip(*marks, strict=True))
                parts.append(
                    Markup('<mark class="{}" data-of="{}">{}</mark>').format(tones, names, text[start:end])
                )
            else:
                parts.append(Markup.escape(text[start:end]))
        return Markup('<div class="written verbatim">{}</div>').format(Markup().join(parts))
