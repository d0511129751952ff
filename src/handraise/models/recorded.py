"""A member that replays a draft which some model wrote earlier."""

import math

from handraise.models.base import Reply, Request
from handraise.questions.types import CALLER, RecordedDraft

SUREST = 0.98
"""A stated confidence counts for no more, so that checks can still outweigh it."""


def estimate_tokens(text: str) -> int:
    """About four bytes a token, for text whose tokenizer is not at hand."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


class RecordedModel:
    def __init__(self, draft: RecordedDraft) -> None:
        self.name = draft.model
        self._draft = draft

    async def reply(self, request: Request) -> Reply:
        draft = self._draft
        tokens = estimate_tokens(request.question.full_text), estimate_tokens(draft.content)
        confidence, probabilities = draft.confidence, draft.probabilities
        if confidence is not None:
            probabilities = probabilities or {draft.text: confidence}
            confidence = min(max(confidence, 1 - SUREST), SUREST)
        return Reply(
            draft.text,
            *((0, 0) if draft.model == CALLER else tokens),
            cut_off=draft.cut_off,
            logprobs=draft.logprobs,
            probabilities=probabilities if request.allowed else None,
            confidence=confidence,
            tool_calls=draft.tool_calls,
        )
