"""A caller's own request on its way to a model, and the model's message on its way back."""

from handraise.models.base import Reply, Request
from handraise.questions.chat import Chat, message_of
from handraise.questions.json_values import dump
from handraise.questions.types import Question

ABOUT_TOOLS = ("tool_choice", "parallel_tool_calls")


def request_of(chat: Chat, question: Question, max_tokens: int, temperature: float, seed: int = 0) -> Request:
    """Its messages and tools are unchanged. Only a person's hint is added, as one more message."""
    hint = [{"role": "user", "content": f"Hint from a person: {question.hint}"}] if question.hint else []
    about_tools = {name: value for name, value in chat.options.items() if name in ABOUT_TOOLS}
    return Request(
        (*chat.messages, *hint),
        question,
        max_tokens,
        temperature,
        seed,
        tools={"tools": chat.tools, **about_tools} if chat.tools else {},
        options={name: value for name, value in chat.options.items() if name not in ABOUT_TOOLS},
        verbatim=True,
    )


def text_of_reply(reply: Reply, question: Question) -> str:
    """What its kind reads: in a conversation with tools, the whole message as JSON."""
    is_message = question.chat and (reply.text or reply.tool_calls)
    return dump(message_of(reply.text, reply.tool_calls)) if is_message else reply.text
