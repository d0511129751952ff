"""Guesses how a text goes on from what followed the same words earlier in it (prompt-lookup decoding)."""

LONGEST_MATCH = 4


class Lookup:
    """Follows one list of tokens as it grows."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        self._after: dict[tuple[int, ...], int] = {}  # the latest place that follows each short run
        self._indexed = 0

    def guess(self, count: int) -> list[int]:
        """That many next tokens, or none if the last one is new."""
        end = len(self._tokens)
        for place in range(self._indexed, end):
            self._after.update(dict.fromkeys(self._runs_before(place), place))
        self._indexed = end
        for run in self._runs_before(end):
            if start := self._after.get(run):
                return [self._tokens[start + n % (end - start)] for n in range(count)]
        return []

    def _runs_before(self, place: int) -> list[tuple[int, ...]]:
        """The longest first."""
        return [tuple(self._tokens[start:place]) for start in range(max(place - LONGEST_MATCH, 0), place)]
