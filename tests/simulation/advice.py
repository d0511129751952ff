"""A canteen's life: people with allergies ask for dishes, and the model that reads them is often wrong."""

import json
import random
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

from advice_shop import conditions, first_option
from scripted import Scripted, prompt_of

from handraise import InputError, QuestionError, Team, clock

STEPS = 60
EVENTS = {
    "ask": 10,
    "answer": 8,
    "reject": 4,
    "accept": 2,
    "revise": 2,
    "forget": 1,
    "new_menu": 1,
    "restart": 1,
}
ALLERGIES = {"ann": "peanuts", "bob": "sesame", "cat": "milk"}


class Canteen:
    """Of the two readings and the evaluator, any two may be wrong about an allergy at once."""

    def __init__(self, seed, folder, stack):
        self.dice, self.folder, self.stack, self.now = random.Random(seed), folder, stack, 1.8e9
        self.seed, self.menu, self.given, self.log = seed, folder / "dishes.json", [], []
        self.new_menu()
        self.restart()

    def script(self, request, n):
        prompt, fate = prompt_of(request), random.Random(f"{self.seed} {self.now}")
        if fate.random() < 0.05:
            raise QuestionError("the model is busy")
        wrong = fate.sample(["plain", "query", "evaluator"], fate.randrange(3))
        if request.schema:
            return self.read(
                request.messages[-1]["content"], ("query" if "SQL" in prompt else "plain") in wrong, fate
            )
        if asked := re.search(r"want to avoid (\w+)", prompt):
            return "Yes" if (f"allergic to {asked[1]}" in prompt) != ("evaluator" in wrong) else "No"
        if lower := re.search(r"([AB])\. A lower", prompt):
            return lower[1]
        return first_option(prompt) or fate.choice(request.allowed)

    def read(self, asked, is_wrong, fate):
        if "Because: too dear" in asked:
            return conditions([("too dear", "price", "<", "")])
        if not (found := re.search(r"(allergic to (\w+)), (under (\d+))", asked)):
            return "{}"
        allergy, bound = (found[1], "contains", "has no", found[2]), (found[3], "price", "<", found[4])
        faults = [conditions([(*allergy[:2], "has", found[2]), bound]), conditions([bound]), "Sorry."]
        return fate.choice(faults) if is_wrong else conditions([allergy, bound])

    def ask(self):
        person, most = self.dice.choice(list(ALLERGIES)), self.dice.randrange(4, 20)
        request = f"I am allergic to {ALLERGIES[person]}, under {most}"
        self.take(person, most, self.team.advise(request, catalog=self.menu, person=person))

    def answer(self):
        for advice, person, most in self.some("unsure"):
            about_price = "under" in advice.clarify.question
            answer = f"price < {most}" if about_price else f"contains has no {ALLERGIES[person]}"
            following = self.team.clarify(advice.id, answer)
            assert following.clarify != advice.clarify, "the same question came again"
            self.take(person, most, following)

    def reject(self):
        for advice, person, most in self.some("recommended"):
            following = self.team.decide(advice.id, False, "too dear")
            assert not following.item or following.item["price"] < advice.item["price"]
            self.take(person, most, following)

    def accept(self):
        for advice, _, _ in self.some("recommended"):
            assert self.team.decide(advice.id, True).id == advice.id

    def revise(self):
        for advice, person, most in self.some("none"):
            require = [f"contains has no {ALLERGIES[person]}", f"price < {most + 5}"]
            self.take(person, most + 5, self.team.revise(advice.id, require=require))

    def forget(self):
        for advice, _, _ in self.some("recommended"):
            self.team.forget(advice.id)

    def new_menu(self):
        foods = [*ALLERGIES.values(), "rice", "beans"]
        rows = [
            {
                "name": f"Dish {n}",
                "contains": ", ".join(self.dice.sample(foods, 2)),
                "price": self.dice.randrange(3, 20),
            }
            for n in range(8)
        ]
        rows.append({"name": "Everything", "contains": ", ".join(foods), "price": 3})
        self.menu.write_text(json.dumps(rows))

    def restart(self):
        self.stack.close()
        team = Team(Scripted(self.script), home=self.folder / "home", encoder="none", expert="none")
        self.team = self.stack.enter_context(team)

    def some(self, status):
        """One piece of advice with that status, if there is one. It is dealt with once."""
        places = [place for place, (advice, _, _) in enumerate(self.given) if advice.status == status]
        return [self.given.pop(self.dice.choice(places))] if places else []

    def take(self, person, most, advice):
        if advice.item:
            assert ALLERGIES[person] not in advice.item["contains"], f"{person} was given {advice.item}"
            assert advice.item["price"] < most
        assert self.team.advice(advice.id).as_record() == advice.as_record()
        self.given.append((advice, person, most))
        self.log.append((advice.status, advice.name, advice.clarify))


def live(seed):
    """Gives what each person was told."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as outer, ExitStack() as stack:
        life = None
        outer.enter_context(clock.reading_from(lambda: life.now if life else 1.8e9))
        life = Canteen(seed, Path(folder), stack)
        for event in life.dice.choices(list(EVENTS), list(EVENTS.values()), k=STEPS):
            life.now += 1
            try:
                getattr(life, event)()
            except (QuestionError, InputError) as error:
                assert re.search("the model is busy|there is no advice", str(error))
        return life.log
