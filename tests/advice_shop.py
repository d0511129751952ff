"""A small model-written catalogue with the faults of real ones, and a scripted model for each role."""

import json
import re
from pathlib import Path

from scripted import Scripted, prompt_of

LAPTOPS = [
    {"name": "Aero 13", "brand": "Acer", "colour": "Silver", "price": {"new": "$650"}, "weight": "1.1 kg",
     "touchscreen": "no", "ports": ["USB-C", "HDMI"], "about": "A quiet machine with a backlit keyboard"},
    {"name": "Aero 13 Plus", "brand": "ACER", "colour": "dark blue", "price": {"new": "1,200"},
     "weight": "1.3 kg", "touchscreen": True, "ports": ["USB-C"], "about": "It has no backlit keyboard"},
    {"name": "Brick", "brand": "Dell", "colour": "black", "price": {"new": 400}, "weight": "2.9 kg",
     "touchscreen": "no", "ports": ["HDMI"], "about": ""},
    {"name": "Mystery", "brand": "Dell", "colour": None, "price": {"new": "?"}, "weight": "900 g"},
    {"name": "Slate", "brand": "Lenovo", "colour": "blue", "price": {"new": "899.50"}, "weight": "1.6 kg",
     "touchscreen": "yes", "ports": [], "about": "Folds flat"},
]  # fmt: skip


CASES = Path(__file__).parent / "advice" / "cases"
"""Three model-written spreadsheets, with units, lists, dates and a row of totals."""
BOUNDS = {f"under ${n}": [(f"under ${n}", "price.new", "<", f"${n}")] for n in (500, 700)}


def conditions(claims):
    """A claim is the words, a column, an operator, a value and, unless it is a must, its need."""
    fields = ("words", "column", "op", "value", "need")
    listed = [{"means": ""} | dict(zip(fields, (*claim, "must"), strict=False)) for claim in claims]
    return json.dumps({"conditions": listed})


def read(request, readings, revisions):
    """`readings` has each text's claims, or a pair of them for the two styles, or a reply as it is."""
    *_, asked = request.messages[-1]["content"].split("\n\n")
    text, feedback = re.search(r"(?:Request|Because): (.*)\n?(.*)", asked).groups()
    claims = revisions[text] if feedback and text in revisions else readings.get(text, [])
    claims = claims["SQL" in prompt_of(request)] if isinstance(claims, tuple) else claims
    return claims if isinstance(claims, str) else conditions(claims)


def judge(avoided=(), objects_to=(), picks=("A lower",), optional=(), needs=(), topics=(), unlike=()):
    """An evaluator with these opinions. Of lettered options, it takes one that starts with `picks`.

    Words are small talk unless they are in `needs` (True for all) or bear on a column of `topics`.
    """

    def verdict(prompt):
        if prompt.startswith("People mix"):
            words = prompt.rpartition("Words: ")[2]
            is_need = needs is True or words in needs
            if "Say which column" in prompt:
                return dict(topics).get(words, "unlisted")
            return "Need" if is_need else "Chat"
        if asked := re.search(r'Is "(.*)" typically|asks for: "(.*)"\s+An option has.*Is that what', prompt):
            return "No" if (asked[1] or asked[2]) in unlike else "Yes"
        if options := re.findall(r"^([A-Z])\. (.*)", prompt, re.M):
            return next((letter for letter, option in options if option.startswith(picks)), "I cannot tell")
        if asked := re.search(r"want to avoid (.*)\?", prompt):
            return "Yes" if asked[1] in avoided else "No"
        if asked := re.search(r"looking for (.*)\?", prompt):
            return "No" if asked[1] in avoided else "Yes"
        if asked := re.search(r'say that "(.*)" is only a preference', prompt):
            return "Yes" if asked[1] in optional else "No"
        return "No" if any(each in prompt.partition("An option has")[2] for each in objects_to) else "Yes"

    return verdict


def reading(readings, revisions=(), covered=(), form=(), **opinions):
    """A model that reads texts so, fills in the form so, judges so, and picks the first option."""
    return playing(
        first_option, judge(**opinions), readings=readings, revisions=revisions, covered=covered, form=form
    )


def playing(
    actor,
    evaluator=None,
    reflection="Try another.",
    name="scripted",
    readings=BOUNDS,
    revisions=(),
    covered=(),
    form=(),
):
    """Each role is a text or a function of the prompt; the actor may also be a list of replies in turn."""
    evaluator = judge() if evaluator is None else evaluator
    turns = []

    def script(request, _):
        prompt = prompt_of(request)
        if prompt.startswith("You fill in a search form"):
            return json.dumps(dict(form))
        if request.schema:
            return (
                json.dumps({"values": covered})
                if prompt.startswith("Values")
                else read(request, readings, revisions)
            )
        if not prompt.startswith("You give recommendations"):
            role = reflection if prompt.startswith("You coach") else evaluator
        else:
            role = actor[len(turns) % len(actor)] if isinstance(actor, list) else actor
            turns.append(prompt)
        return role(prompt) if callable(role) else role

    model = Scripted(script, name)
    model.actor_prompts = turns
    return model


def first_option(prompt):
    return prompt.partition("Options:\n- ")[2].partition(" (")[0]
