"""A member that replays a draft which some model wrote earlier."""

import math

from handraise.models.base import Reply, Request
from handraise.questions.types import RecordedDraft


def estimate_tokens(text: str) -> int:
    """About four bytes a token, for text whose tokenizer is not at hand."""
    return math.ceil(len(text.encode()) / 4)


class RecordedModel:
    def __init__(self, draft: RecordedDraft) -> None:
        self.name = draft.model
        self._text = draft.text

    async def reply(self, request: Request) -> Reply:
        return Reply(self._text, estimate_tokens(request.question.full_text), estimate_tokens(self._text))
