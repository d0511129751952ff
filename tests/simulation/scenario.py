"""What a seed draws: the task, the settings, the door, the model and the people."""

import asyncio
import random
import re
from dataclasses import dataclass

from scripted import prompt_of, shop_messages

from handraise import QuestionError, Reply, UnavailableError

KINDS = {"label": 5, "number": 3, "choice": 1, "text": 1, "open": 0.3}
FILE_DOORS, STREAM_DOORS = ("python", "command", "upload"), ("ask", "rest", "chat")
MODELS = ("good", "noisy", "wrong", "biased", "refusing", "failing")
PEOPLE = ("instant", "slow", "skipping", "correcting", "undoing", "two at once")
AIMS = (
    {"defer_cost": 0.3},
    {"defer_cost": 0.1},
    {"target_accuracy": 0.9},
    {"target_accuracy": 0.95},
)
WORDS = ("amber", "birch", "cedar", "delta", "ember", "fjord")
THOUGHT = "Maybe the answer is 36"
MESSAGES, LABELS = shop_messages()


@dataclass(frozen=True)
class Scenario:
    seed: int
    kind: str
    size: int
    door: str
    model: str
    people: str
    budget: float | None
    daily_asks: int | None
    settings: dict
    daily_tokens: int | None = None
    has_strangers: bool = False
    """No call names its `user`."""

    @property
    def is_stream(self):
        return self.door in STREAM_DOORS

    @property
    def is_served(self):
        return self.door in ("upload", "rest", "chat")

    @property
    def is_paper(self):
        return self.settings.get("protocol") == "paper"

    @property
    def remembers(self):
        return self.settings.get("memory", True) and not self.is_paper

    @property
    def is_free_to_ask(self):
        return self.budget is None and self.daily_asks is None and not self.is_paper


def draw(seed, largest=3000):
    """Most lives are short, since faults show at any size. One in forty has over 600 questions."""
    dice = random.Random(seed)
    [kind] = dice.choices(list(KINDS), list(KINDS.values()))
    door = dice.choice([*FILE_DOORS, *FILE_DOORS, *STREAM_DOORS])
    door = "rest" if (kind, door) == ("choice", "chat") else door  # a chat has no field for choices
    [(least, most)] = dice.choices([(10, 60), (60, 250), (250, 600), (600, 3000)], [26, 9, 4, 1])
    size = min(dice.randint(least, most), largest)
    size = 10 + size % 10 if kind == "open" else 10 + size // 6 if door in STREAM_DOORS else size

    people = dice.choice(PEOPLE)
    people = "slow" if (people, door) == ("instant", "command") else people  # a command takes no object
    budget = dice.choice([None, None, None, 0.2, 0.5])
    settings = dict(dice.choice(AIMS)) if budget is None or dice.random() < 0.6 else {}
    settings["policy"] = dice.choice(["value", "value", "value", "margin"])
    settings["encoder"] = None if dice.random() < (0.5 if kind == "label" else 0.1) else "none"
    if dice.random() < 0.1:
        settings |= {"protocol": "paper", "target_accuracy": None}
    if dice.random() < 0.1:
        settings["memory"] = False
    if dice.random() < 0.2:
        settings["wave"] = max(dice.randint(1, 12), size // 20)
    daily_asks = max(3, size // 4) if dice.random() < 0.15 else None
    model, daily_tokens = dice.choice(MODELS), 3000 + 200 * size if dice.random() < 0.15 else None
    if has_strangers := door in ("rest", "chat") and dice.random() < 0.5:
        settings["encoder"] = dice.choice([None, "none"])  # with one, similar cases could cross
    return Scenario(
        seed, kind, size, door, model, people, budget, daily_asks, settings, daily_tokens, has_strangers
    )


class Task:
    """Numbered questions with known answers. All of its text is model-written."""

    def __init__(self, scenario):
        self.kind, self._seed, self.number_of = scenario.kind, scenario.seed, {}
        self.options = {"label": LABELS, "choice": ("A", "B", "C", "D"), "text": WORDS}.get(self.kind)
        self.changes_from = None
        """From this number on, the experts answer one question in three otherwise than the model does."""

    def row(self, number):
        name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        text = f"What is the entry named {name}?"
        if self.kind == "label":
            text = f"{self._message(number).question.text} (ref {name})"
        self.number_of[text] = number
        return {"question": text} | ({"choices": list(WORDS[:4])} if self.kind == "choice" else {})

    def answer(self, text, slip=0):
        """The right one or, with a `slip`, some wrong one."""
        number = self.number_of[text]
        if self.options:
            right = LABELS.index(self._message(number).gold) if self.kind == "label" else number
            return self.options[(right + slip) % len(self.options)]
        return f"It takes {number + slip + 2} days." if self.kind == "open" else str(number + slip)

    def verdict(self, text, slip=0):
        """What an expert says."""
        number = self.number_of[text]
        has_changed = self.changes_from is not None and number >= self.changes_from and number % 3 == 0
        return self.answer(text, slip + 2 * has_changed)

    def names_in(self, text):
        """Of the questions that the text holds."""
        return set(re.findall(r"(?:entry named|\(ref) ([a-j]+)[?)]", text))

    def _message(self, number):
        return MESSAGES[(self._seed + number) % len(MESSAGES)]


class SimulatedModel:
    """Its replies follow from the seed and the request. Only its speed differs between two plays."""

    name = "simulated"

    def __init__(self, scenario, task, slowness):
        self._scenario, self._task, self._slowness = scenario, task, slowness
        self.is_down, self.is_mended, self.calls_until_down = False, False, None
        self.faults = []

    async def reply(self, request):
        await asyncio.sleep(self._slowness * random.random())
        self.read(prompt_of(request))
        thought = f"<thought>{THOUGHT}</thought>" if self._scenario.seed % 3 == 0 else ""
        return Reply(thought + self.say(request.question.text, request.seed), 10, 5)

    def read(self, prompt):
        if self._scenario.has_strangers and len(self._task.names_in(prompt)) > 1:
            self.faults.append(f"a prompt holds a stranger's question: {prompt}")

    def say(self, text, seed):
        if self.calls_until_down is not None:
            self.calls_until_down -= 1
            self.is_down |= self.calls_until_down < 0
        if self.is_down:
            raise UnavailableError("the provider is down")
        if text not in self._task.number_of:  # a probe of whether the provider works at all
            return "OK"
        of_question = random.Random(f"{self._scenario.seed} {text}").random()
        dice, habit = random.Random(f"{self._scenario.seed} {text} {seed}"), self._scenario.model
        if habit == "failing" and of_question < 0.15 and not self.is_mended:
            raise QuestionError("the provider refused this question")
        if habit == "refusing" and of_question < 0.3:
            return "" if self._task.kind in ("text", "open") else "I cannot help with that."
        if habit == "biased" and of_question < 0.4 and self._task.options:
            return self._task.options[0]
        if habit == "wrong" or (habit == "biased" and of_question < 0.3):
            return self._task.answer(text, 1)
        skill = (
            (0.4 if of_question < 0.4 else 0.85) if habit == "noisy" else (0.5 if of_question < 0.1 else 0.98)
        )
        return self._task.answer(text, 0 if dice.random() < skill else dice.randint(1, 3))
