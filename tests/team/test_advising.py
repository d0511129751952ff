import json
import subprocess
import sys
from pathlib import Path

import pytest
from advice_shop import LAPTOPS, playing, reading
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import Person, prompt_of

from handraise import InputError, Method, QuestionError, Team
from handraise.advice.wishes import read_wishes


def team_of(model, **options):
    return Team(model, **{"encoder": "none", "expert": "none"} | options)


@pytest.fixture
def shop():
    Path("shop.json").write_text(json.dumps(LAPTOPS))
    return "shop.json"


def test_the_recommendation_holds_only_what_the_row_says(shop):
    model = playing("Aero 13 Plus, which is waterproof and costs $5.")
    advice = team_of(model).advise("an Acer", catalog=shop, prefer="weight < 1")
    assert (advice.status, advice.item, advice.verified) == ("recommended", LAPTOPS[1], True)
    assert "waterproof" not in advice.recommendation and "1,200" in advice.recommendation
    assert [(c.hard, c.met) for c in advice.constraints] == [(False, False), (True, True)]
    assert (advice.iterations, advice.model_calls, advice.acceptance_is_prior) == (1, 1, True)
    assert "Brick" not in model.actor_prompts[0]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([row["name"] for row in LAPTOPS]) | st.text(), min_size=1), st.floats(0, 1))
def test_no_reply_gets_a_violation_recommended(replies, noise):
    team = team_of(playing(replies))
    advice = team.advise("under $700", catalog=LAPTOPS, method=Method(noise=noise))
    assert advice.item in (LAPTOPS[0], LAPTOPS[2]) or advice.status == "unsure"


def test_an_invented_row_is_corrected_by_reflection(shop):
    model = playing(["The Zeta 9", "Brick"])
    advice = team_of(model).advise("under $700", catalog=shop)
    assert (advice.item["name"], advice.iterations) == ("Brick", 2)
    assert "not one of the options" in model.actor_prompts[1]


def test_nothing_fits(shop):
    advice = team_of(playing("Brick")).advise("Lenovo, touchscreen", catalog=shop, require="price < $500")
    assert (advice.status, advice.recommendation, advice.model_calls) == ("none", None, 0)
    assert (
        advice.relax == ("price < $500",) and advice.nearest[0].misses == "price < $500 (price.new: 899.50)"
    )


def test_a_catalogue_alone_can_advise_and_is_read_again_once_changed(shop):
    team = team_of("none")
    assert team.advise("a Lenovo", catalog=shop).source == "catalogue"
    Path(shop).write_text(json.dumps(LAPTOPS[:2]))
    assert team.advise("a laptop", catalog=shop, require="brand = Lenovo").status == "none"
    with pytest.raises(InputError, match="needs --catalog"):
        team.advise("a Lenovo")


def test_the_team_votes(shop):
    members = [playing(said, name=str(n)) for n, said in enumerate(["Aero 13", "Brick", "Brick it is"])]
    advice = team_of(members).advise("price < 700", catalog=shop)
    assert (advice.item["name"], advice.model_calls) == ("Brick", 3)


def test_without_a_catalogue_the_best_trial_stands_unverified():
    def evaluator(prompt):
        return "No" if "cosy" in prompt or "Bar B" in prompt else "Yes."

    model = playing(["Bar A. Confidence: 99%", "Bar B", "Bar B"], evaluator)
    advice = team_of(model).advise("a bar", require="quiet", prefer="cosy")
    assert (advice.recommendation, advice.iterations, advice.verified) == ("Bar A.", 3, False)
    assert advice.confidence <= 0.5 and "unverified" in advice.notes[0]
    assert "It does not meet: cosy. Try another." in model.actor_prompts[1]


@pytest.mark.parametrize("verdict", ["", "Perhaps", "Yesterday", "Yes and no", "Yes, but it is closed"])
def test_an_unreadable_verdict_is_no_pass(verdict):
    assert team_of(playing("Bar A", verdict)).advise("a bar").status == "none"


@pytest.mark.parametrize(("value", "status"), [("$80", "recommended"), ("120", "none"), ("Yes", "none")])
def test_code_compares_a_structured_constraint_even_without_a_catalogue(value, status):
    model = playing("Hotel A", lambda prompt: value if "What is its price" in prompt else "Yes")
    assert team_of(model).advise("a hotel", require="price < 100").status == status


def test_the_papers_loop_hides_preferences_and_keeps_the_last_trial():
    model = playing("Bar A", "No")
    advice = team_of(model).advise("a bar", require="quiet", method="paper")
    assert advice.status == "recommended" and advice.model_calls == 4 * advice.iterations
    assert not any("quiet" in prompt for prompt in model.actor_prompts)


def test_a_stall_waits_in_the_inbox_and_the_answer_is_remembered(shop):
    model = playing("The Zeta 9")
    team = team_of(model, expert="inbox")
    waiting = team.advise("price < 700", catalog=shop)
    calls = len(model.requests)
    assert waiting.status == "waiting" and team.advise("price < 700", catalog=shop).ticket == waiting.ticket
    [ticket] = team.inbox.list()
    team.inbox.answer(ticket, "Take the Brick.")
    resumed, repeated = team_of(model).advice(waiting.id), team.advise("price < 700", catalog=shop)
    assert (resumed.item["name"], resumed.source, resumed.expert_calls) == ("Brick", "expert", 1)
    assert (repeated.item["name"], repeated.source, len(model.requests)) == ("Brick", "memory", calls)


@pytest.mark.parametrize("answer", ["Slate", "The Zeta 10"])
def test_an_expert_is_asked_once_and_held_to_the_constraints(shop, answer):
    team = team_of(playing("The Zeta 9"), expert=(expert := Person(answer)))
    for advice in team.advise_all(["under $700"] * 2, catalog=shop):
        assert advice.source == "catalogue" and advice.item in (LAPTOPS[0], LAPTOPS[2])
        assert answer in advice.notes[-1]
    assert len(expert.tickets) == 1


@pytest.mark.parametrize(
    ("answer", "require", "status"),
    [
        ("No 9 Bar", "quiet", "recommended"),
        ("There is no quiet bar in town, so try Bar Z.", "quiet", "recommended"),
        ("Bar Z", "price < 10", "recommended"),
        ("Bar Z, at 12", "price < 10", "none"),
        ("There is no such bar.", "quiet", "none"),
        ("None", "quiet", "none"),
    ],
)
def test_without_a_catalogue_an_experts_answer_fails_only_by_its_own_words(answer, require, status):
    def evaluator(prompt):
        if "What is its price" in prompt:
            return "12"
        return "Yes" if "no such bar" in prompt and "nothing to recommend" in prompt else "No"

    advice = team_of(playing("Bar A", evaluator), expert=Person(answer)).advise("a bar", require=require)
    assert advice.status == status and answer in (advice.recommendation or advice.notes[-1])


@pytest.mark.parametrize(("cap", "asked"), [({"budget": 0.5}, 2), ({"daily_asks": 1}, 1), ({"budget": 0}, 0)])
def test_asking_stays_within_the_caps(cap, asked):
    team = team_of(playing("Bar A", "No"), expert=Person("Bar Z"), **cap)
    advice = team.advise_all([f"bar {n}" for n in range(4)])
    assert sum(a.expert_calls for a in advice) == sum(a.recommendation == "Bar Z" for a in advice) == asked


def test_a_rejection_enriches_the_request(shop):
    reasons = {
        "too expensive": [("too expensive", "price.new", "<", "")],
        "I hate blue": [("blue", "colour", "has no", "blue")],
    }
    team = team_of(reading(reasons))
    first = team.advise("touchscreen", catalog=shop, prefer="brand = acer", person="ann")
    second = team_of(reading(reasons)).decide(first.id, False, "too expensive")
    assert second.item["name"] == "Slate" and "price.new < 1,200" in second.constraints[-1].understood
    assert team.decide(first.id, False).id == second.id
    with pytest.raises(InputError, match="already been rejected"):
        team.decide(first.id, True)
    last = team.decide(second.id, False, "I hate blue")
    assert last.status == "none" and not last.acceptance_is_prior
    with pytest.raises(InputError, match="nothing to accept"):
        team.decide(last.id, True)


def test_decisions_adapt_acceptance_to_the_person(shop):
    team = team_of("none")
    for _ in range(4):
        for person, accepts in ("ann", False), ("bob", True):
            team.decide(team.advise("a Lenovo", catalog=shop, person=person).id, accepts)
    ann, bob = (team.advise("a Lenovo", catalog=shop, person=name) for name in ("ann", "bob"))
    assert ann.acceptance < bob.acceptance and ann.confidence == bob.confidence


def test_memory_is_bounded_and_stays_in_its_scope():
    model = playing("Cafe Uno")
    team = team_of(model, encoder=None)
    team.advise_all([f"a quiet cafe for {n} people" for n in range(8)])
    team.advise("a calm coffee shop")
    assert model.actor_prompts[-1].count("Answer: Cafe Uno") == 4
    team.advise("a calm coffee shop", method="no-memory")
    team_of(model, encoder=None, scope="other").advise("a calm coffee shop")
    assert not any("Cafe Uno" in prompt for prompt in model.actor_prompts[-2:])


def test_advice_cannot_be_reached_from_another_scope():
    advice = team_of(playing("Bar A"), scope="ann").advise("a bar")
    with pytest.raises(InputError, match="no advice"):
        team_of(playing("Bar A"), scope="bob").decide(advice.id, True)


def test_forget_erases_advice_its_decisions_and_what_recalled_it():
    team = team_of(playing(["Cafe Xyzzy", "Cafe Plugh", "Cafe Xyzzy"]), encoder=None)
    first = team.advise("a quiet cafe in Frobozz")
    team.decide(first.id, False, "my Zorkmid allergy")
    team.advise("a quiet cafe")
    team.forget(first.id)
    stored = b"".join(path.read_bytes() for path in Path(".handraise").glob("handraise.db*"))
    assert not any(word in stored for word in (b"Xyzzy", b"Frobozz", b"Zorkmid", b"Plugh"))
    assert team.advise("a bar").acceptance_is_prior


def test_a_file_resumes_and_one_failure_stops_nothing():
    Path("asks.csv").write_text('id,request,require\na,a bar,"quiet; cheap"\nb,a pub,\n')

    def fail(prompt):
        if "a pub" in prompt:
            raise QuestionError("too long")
        return "Bar A"

    assert [a.status for a in team_of(playing(fail)).advise_all("asks.csv")] == ["recommended", "failed"]
    team_of(model := playing("Pub B")).advise_all("asks.csv", "out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(r["request_id"], r["recommendation"]) for r in records] == [("a", "Bar A"), ("b", "Pub B")]
    assert not any("a bar" in prompt_of(request) for request in model.requests)


def test_a_faulty_constraint_names_its_request_before_any_work(shop):
    model, requests = playing("Brick"), ["a Dell", {"request": "a Dell", "require": "wieght < 2"}]
    with pytest.raises(InputError, match=r"request 2: .* did you mean 'weight'"):
        team_of(model).advise_all(requests, catalog=shop)
    assert not model.requests


def test_the_athens_file_is_read_as_it_is(public_data):
    wishes = read_wishes(public_data / "advice" / "athens-requests.csv")
    assert [wish.id for wish in wishes] == [str(n) for n in range(1, 43)]
    assert wishes[1].prefer[0] == "accommodation: hostels"
    assert wishes[1].prefer[1:] in (("budget: low",), ("budget: medium",))


def test_the_commands(shop):
    def handraise(*arguments):
        command = [sys.executable, "-m", "handraise", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    given = ["--catalog", shop, "--model", "none", "--encoder", "none"]
    advice = json.loads(handraise("advise", "an Acer", "--prefer", "silver", "--json", *given).stdout)
    assert advice["item"] == LAPTOPS[0] and advice["constraints"][0]["met"] is True
    assert "Aero 13 Plus" in handraise("decide", advice["id"], "--reject").stdout
    misspelt = handraise("advise", "a laptop", "--require", "wieght < 2", *given)
    assert misspelt.returncode == 2 and "did you mean 'weight'" in misspelt.stderr
