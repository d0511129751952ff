"""Prompts that do not fit a model's context. A question is never cut: what was added to it gives way."""

from dataclasses import dataclass, replace

from handraise.errors import TooLongError
from handraise.kinds.base import Kind
from handraise.models.base import FILTERED, TOO_LONG, Model, Reply, Request
from handraise.policy.state import State
from handraise.questions.types import Question
from handraise.run.prompts import note_for, solve_prompt

SHORTENED = "prompt_shortened"
"""A draft's signal, which its trace shows."""


def is_unread(state: State) -> bool:
    """Whether some agent could not read the question."""
    return any(TOO_LONG in draft.signals for draft in state.drafts)


def why_no_answer(state: State) -> str:
    if any(FILTERED in draft.signals for draft in state.drafts):
        return "the provider's content filter stopped the draft"
    return "the question is too long for the model's context" if is_unread(state) else "no draft holds one"


async def _if_it_fits(model: Model, request: Request) -> Reply | None:
    try:
        return await model.reply(request)
    except TooLongError:
        return None


@dataclass(slots=True)
class FittingModel:
    """A member at work on one question. It leaves out the remembered cases, and then its peers' drafts.

    If the question alone is too long, the draft is empty, so that another member or the expert can answer.
    """

    name: str
    model: Model
    kind: Kind
    instructions: str
    stopped_by: str | None = None
    """The signal of an empty draft that another call would only repeat."""

    async def reply(self, request: Request) -> Reply:
        if self.stopped_by:
            return Reply("", signals={self.stopped_by: 1.0})
        if reply := await _if_it_fits(self.model, request):
            if FILTERED in reply.signals:
                self.stopped_by = FILTERED
            return reply
        if request.verbatim:
            return Reply("", signals={TOO_LONG: 1.0})
        question, tried = request.question, [request.messages]
        bare = solve_prompt(question, self.kind, self.instructions, note=note_for(State(question, (), 0), 0))
        for messages in ((*bare[:-1], request.messages[-1]), bare):
            if messages not in tried:
                tried.append(messages)
                if reply := await _if_it_fits(self.model, replace(request, messages=messages)):
                    return replace(reply, signals={**reply.signals, SHORTENED: 1.0})
        # If the instructions or the reply's limit are at fault, this fails too, and nobody is asked.
        short = solve_prompt(Question("?", question.kind, task=question.task), self.kind, self.instructions)
        probe = await self.model.reply(replace(request, messages=short))
        self.stopped_by = TOO_LONG
        return Reply("", probe.prompt_tokens, probe.completion_tokens, signals={TOO_LONG: 1.0})


@dataclass(slots=True)
class FittingBackbone:
    """A state that is too long gets no reply, on which the policy defers."""

    name: str
    model: Model

    async def reply(self, request: Request) -> Reply:
        return await _if_it_fits(self.model, request) or Reply("")
