"""A stronger model standing in for a person."""

from dataclasses import replace

from handraise.inbox.ticket import Ticket
from handraise.models.base import Message, Model, Reply, Request
from handraise.models.passing_on import request_of, text_of_reply
from handraise.questions.chat import chat_of
from handraise.questions.quoting import quoted

ROOM = 2
"""The expert may write this many times a kind's usual reply: a cut-off answer is a wasted ask."""


class ModelExpert:
    automatic = repeats = True

    def __init__(self, model: Model) -> None:
        self.model = model
        self.name = model.name

    async def answer(self, ticket: Ticket) -> Reply:
        question, kind = ticket.question, ticket.kind
        limit = ROOM * kind.max_tokens
        if question.chat:
            chat = chat_of(question)
            asked = f"Make this call if it should be allowed, or else say why not:\n{_quoted(question.text)}"
            chat = chat if chat.messages else replace(chat, messages=[{"role": "user", "content": asked}])
            request = request_of(chat, question, limit, temperature=0)
        else:
            allowed, schema = kind.replies(question), kind.schema(question)
            request = Request(_prompt(ticket), question, limit, temperature=0, allowed=allowed, schema=schema)
        text = text_of_reply(reply := await self.model.reply(request), question)
        # Unlike a person, a model may trail off or make a label up, so it is read as strictly as a draft.
        open_list = kind.name == "label" and not request.allowed and not reply.cut_off
        readable = open_list or (text and kind.extract(text, question, cut_off=reply.cut_off) is not None)
        return replace(reply, text=text if readable else "")


def _prompt(ticket: Ticket) -> tuple[Message, ...]:
    question = ticket.question
    parts = [_quoted(question.full_text)]
    parts += [f"From {passage}:\n{_quoted(passage.text)}" for passage in ticket.sources]
    if question.hint:
        parts.append(f"Hint from a person: {_quoted(question.hint)}")
    parts += [f"A draft by the team:\n{_quoted(draft.text)}" for draft in ticket.drafts if draft.text]
    if ticket.drafts:
        parts.append("The drafts may be wrong. Write your own complete solution, without referring to them.")
    return (
        {
            "role": "system",
            "content": f"{ticket.instructions}\n\n{ticket.kind.instruction(question)}".strip(),
        },
        {"role": "user", "content": "\n\n".join(parts)},
    )


def _quoted(text: str) -> str:
    return quoted(text, "(?:a draft by the team|hint from a person):")
