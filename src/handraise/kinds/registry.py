"""The kinds that `--kind` can name."""

from collections.abc import Sequence

from handraise.kinds.base import Kind
from handraise.kinds.choice import Choice
from handraise.kinds.code import Code
from handraise.kinds.label import Label
from handraise.kinds.math import Math
from handraise.kinds.number import Number
from handraise.kinds.open import Open
from handraise.kinds.record import Json
from handraise.kinds.tags import Tags
from handraise.kinds.text import Text
from handraise.kinds.tool import Tool


def builtin_kinds(
    labels: Sequence[str] = (), retired: Sequence[str] = (), schema: str = ""
) -> dict[str, Kind]:
    """Every built-in kind by name. This starts no process and imports nothing heavy."""
    plain: list[Kind] = [Number(), Math(), Choice(), Label(labels), Text(), Code(), Open()]
    return {kind.name: kind for kind in (*plain, Json(schema), Tags(labels, retired), Tool())}
