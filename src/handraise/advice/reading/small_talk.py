"""What the evaluator is shown to tell small talk from a need: which column some words bear on, if any."""

from collections.abc import Mapping

from handraise.advice.catalogue import Catalogue
from handraise.advice.reading.prompts import name_of
from handraise.models.base import Message

NO_TOPIC, UNLISTED = "chat", "unlisted"
NEED, CHAT = "Need", "Chat"

_TOPIC = (
    "People mix what they need with chat. Say which column of the table must be checked because of some "
    'words of a request. Say "chat" for a greeting, the occasion, their story, the general kind of thing, or '
    'what they do not mind about. Say "unlisted" for a feature that they insist on and that no column tells.'
)
_JACKETS = "Table: jackets\nColumns: Maker, Style, Materials, Cost, Pockets, Waterproof\n\n"
_TOPICS = {
    "Hi! My brother gets married in June, so I need a fireproof blazer, thanks": {
        "My brother gets married in June": NO_TOPIC,
        "fireproof": UNLISTED,
        "thanks": NO_TOPIC,
    },
    "A new coat for my aunt, who cycles in the rain. Wool brings her out in a rash. Any price will do": {
        "A new coat": NO_TOPIC,
        "for my aunt": NO_TOPIC,
        "who cycles in the rain": "Waterproof",
        "Wool brings her out in a rash": "Materials",
        "Any price will do": NO_TOPIC,
    },
    "I'm studying for exams and lost mine. Do you stock Zephyr? I've had my fill of parkas": {
        "Zephyr": "Maker",
        "I'm studying for exams": NO_TOPIC,
        "I've had my fill of parkas": "Style",
    },
}
_NEED = (
    "People mix what they need with chat. Say what some words of a request are. Need: a feature, brand or "
    "restriction that the option itself must meet. Chat: a greeting, the occasion, company, mood or story, "
    "something that they do not mind about, or the general kind of thing."
)
_NEEDS = {
    "Hi! My brother gets married in June, so I need a fireproof blazer, thanks": {
        "My brother gets married in June": CHAT,
        "fireproof": NEED,
        "thanks": CHAT,
    },
    "A coat for my aunt to wear on Monday. Wool brings her out in a rash. Any colour will do": {
        "A coat": CHAT,
        "for my aunt": CHAT,
        "Wool brings her out in a rash": NEED,
        "Any colour will do": CHAT,
    },
    "It's freezing and I lost mine. Do you stock Zephyr? I'm tired of zips": {
        "Zephyr": NEED,
        "It's freezing": CHAT,
        "I'm tired of zips": NEED,
    },
}


def topic_messages(catalogue: Catalogue, request: str, words: str) -> list[Message]:
    table = f"Table: {name_of(catalogue)}\nColumns: {', '.join(catalogue.attributes)}\n\n"
    return [*_examples(_TOPIC, _TOPICS, _JACKETS), _asked(request, words, table)]


def need_messages(request: str, words: str) -> list[Message]:
    return [*_examples(_NEED, _NEEDS), _asked(request, words)]


def _examples(instruction: str, examples: Mapping[str, Mapping[str, str]], table: str = "") -> list[Message]:
    turns = [Message(role="system", content=instruction)]
    for request, answers in examples.items():
        for words, answer in answers.items():
            turns += [
                _asked(request, words, table * (len(turns) == 1)),
                Message(role="assistant", content=answer),
            ]
    return turns


def _asked(request: str, words: str, table: str = "") -> Message:
    request, words = (" ".join(text.split()) for text in (request, words))
    return Message(role="user", content=f"{table}Request: {request}\nWords: {words}")
