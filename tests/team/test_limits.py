"""Each limit that no file's or request's size sets: the most is taken, and one more is refused in a line."""

import asyncio
import itertools
import threading
from pathlib import Path

import pytest
from advice_shop import LAPTOPS
from scripted import Scripted, plain_team, saying
from waiting import running

from handraise import InputError, Team
from handraise.errors import BacklogError
from handraise.server.advising import CallerAdvice


def ask(text="q?", **options):
    return plain_team(saying("1", "2"), **options).ask(text)


def advise(request="cheap", **options):
    return Team("none", encoder="none").advise(request, catalog=LAPTOPS, **options)


LIMITS = {
    "question": (200_000, lambda n: ask("x" * n)),
    "instructions": (200_000, lambda n: ask(instructions="x" * n)),
    "scope": (1_000, lambda n: ask(scope="x" * n)),
    "labels": (2_000, lambda n: ask(kind="label", labels=[*map(str, range(n))])),
    "label": (200, lambda n: ask(kind="label", labels=["1", "x" * n])),
    "agents": (20, lambda n: ask(agents=n)),
    "rounds": (20, lambda n: ask(rounds=n)),
    "concurrency": (1_024, lambda n: ask(concurrency=n)),
    "wave": (1_000_000, lambda n: ask(wave=n)),
    "max_tokens": (10_000_000, lambda n: ask(max_tokens=n)),
    "answer": (100_000, lambda n: Team().inbox.answer(ask(f"{n}?").ticket, "7".rjust(n))),
    "author": (200, lambda n: Team().inbox.answer(ask(f"{n}?").ticket, "7", "x" * n)),
    "request": (4_000, lambda n: advise("x" * n)),
    "constraints": (50, lambda n: advise(prefer=[f"price.new < {k}" for k in range(n)])),
    "traits": (100, lambda n: advise(traits=dict.fromkeys(map(str, range(n)), 1))),
    "trait": (200, lambda n: advise(traits={"job": "x" * n})),
}


@pytest.mark.parametrize("name", LIMITS)
def test_the_most_is_taken_and_more_is_refused(name):
    most, attempt = LIMITS[name]
    attempt(most)
    with pytest.raises(InputError) as refusal:
        attempt(most + 1)
    assert str(most) in str(refusal.value).replace(",", "") and len(str(refusal.value)) < 200


@pytest.mark.parametrize("text", ["x" * 100_000, "\udc80"], ids=["long", "half a character"])
def test_a_name_that_nothing_can_have_is_refused_in_a_line(text):
    team = Team("none", encoder="none")
    for attempt in (team.inbox.get, team.forget, team.advice, lambda text: team.forget(scope=text)):
        with pytest.raises(InputError, match=r"^.{,300}$"):
            attempt(text)


def test_an_endless_list_of_questions_is_cut_at_the_limit_or_refused():
    team = plain_team(saying("1"))
    assert len(team.run((f"{n}?" for n in itertools.count()), limit=2)) == 2
    with pytest.raises(InputError, match="more than 1,000,000"):
        team.run(itertools.repeat("q?"))


def test_what_is_nested_too_deep_is_refused():
    with pytest.raises(InputError, match="text or a number"):
        advise(traits={"job": {"title": "baker"}})
    row = {}
    row["itself"] = row
    with pytest.raises(InputError, match="nested too deep"):
        Team("none").advise("cheap", catalog=[row])
    Path("handraise.toml").write_text("model = " + "[" * 10_000)
    with pytest.raises(InputError, match=r"handraise\.toml"):
        Team()


def test_advice_under_way_is_limited_for_each_caller():
    """Over MCP it outlives its call, so no count of open requests bounds it."""
    free = threading.Event()

    async def slowly(request, n):
        await asyncio.to_thread(free.wait, 60)
        return "Yes"

    async def main(service):
        first = [asyncio.create_task(CallerAdvice(service).advise(f"tea {n}")) for n in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(BacklogError):
            await CallerAdvice(service).advise("coffee")
        free.set()
        await asyncio.gather(CallerAdvice(service, "another").advise("milk"), *first)
        await CallerAdvice(service).advise("coffee")

    with running(plain_team(Scripted(slowly), expert="none"), max_open=2) as service:
        asyncio.run(main(service))
