"""The methods, on scripted members whose every reply is known."""

import random
import re
import shlex

import pytest
from scripted import Person, Scripted, prompt_of, saying, shop_messages, synthetic
from typer.testing import CliRunner

from handraise import Evaluation, InputError, Plan, Policy, QuestionError, Reply, UnavailableError
from handraise.cli import app
from handraise.evaluation.report.tables import sweep_table
from handraise.questions.writing import write_records

ROWS = [{"question": f"What is number {n}?", "gold": str(n), "kind": "number"} for n in range(1, 31)]


def evaluate(model, rows=ROWS, sweeps=(), **options):
    return Evaluation(model, **{"encoder": "none"} | options).run(rows, sweeps=sweeps)


def number_in(request):
    return int(re.search(r"\d+", request.question.text)[0])


def fallible(name="fallible"):
    """Right on two drafts in three, and less sure where it is wrong. As a policy it keeps the leader."""

    def script(request, _):
        if request.allowed:
            return request.allowed[0]
        slip = random.Random(request.seed).choice([0, 0, 0, 0, 100, 200])
        return Reply(f"The answer is {number_in(request) + slip}", 10, 5, logprobs=(-2.0 if slip else -0.1,))

    return Scripted(script, name)


def test_methods_share_drafts_and_each_is_charged_for_its_own():
    model = fallible()
    methods = evaluate(model, methods="single,self-consistency,random,margin,oracle,confidence,debate")[
        "methods"
    ]
    assert len(model.requests) == len(set(map(repr, model.requests))) == 9 * len(ROWS)
    tokens = {name: each["tokens"] for name, each in methods.items()}
    assert tokens == dict.fromkeys(methods, 45) | {"single": 15, "confidence": 15, "debate": 135}
    assert methods["confidence"]["asked_for_goal"] == pytest.approx(
        0.95 - methods["single"]["accuracy"], abs=0.034
    )
    assert methods["oracle"]["apgr"] >= methods["margin"]["apgr"] > methods["random"]["apgr"]
    assert methods["margin"]["asked"] == methods["random"]["asked"] > 0


def test_a_stopped_evaluation_resumes_and_a_finished_one_calls_nothing():
    steady, options = fallible(), {"work": "work", "methods": "handraise,handraise-cold,debate,hila"}

    def stopping(request, n):
        if len(broken.requests) > 100:
            raise UnavailableError("the server is gone")
        return steady.script(request, n)

    with pytest.raises(UnavailableError):
        evaluate(broken := Scripted(stopping, steady.name), **options)
    resumed = evaluate(steady, **options)
    assert steady.requests and not [r for r in steady.requests if r in broken.requests[:100]]
    again = evaluate(idle := fallible(), **options)
    assert idle.requests == [] and again["methods"] == resumed["methods"]


def test_a_live_run_replays_from_its_recording(tmp_path):
    def script(request, n):
        return Reply("Perhaps 7", cut_off=True) if number_in(request) == 7 else fallible().script(request, n)

    options = {"encoder": "none", "methods": "self-consistency,margin,confidence"}
    live = Evaluation(Scripted(script), **options).run(ROWS, "live")
    replay = Evaluation(**options).run(tmp_path / "live" / "recorded.jsonl")
    assert live["methods"]["self-consistency"]["unparsed"] > 0
    for name, figures in live["methods"].items():
        assert [replay["methods"][name].get(key) for key in ("accuracy", "unparsed", "curve")] == [
            figures.get(key) for key in ("accuracy", "unparsed", "curve")
        ]


def test_a_debate_alone_leaves_a_recording_of_its_first_round():
    Evaluation(fallible(), methods="debate", encoder="none").run(ROWS, "live")
    replay = Evaluation(methods="self-consistency", encoder="none").run("live/recorded.jsonl")["methods"]
    live = evaluate(fallible(), methods="self-consistency")["methods"]
    assert replay["self-consistency"]["accuracy"] == live["self-consistency"]["accuracy"] < 1


def test_a_failed_question_counts_as_wrong_and_is_tried_again():
    def script(request, _):
        if number_in(request) == 3:
            raise QuestionError("too long")
        return number_in(request)

    report = evaluate(Scripted(script), methods="single,handraise", expert="none", work="work")
    assert [(each["failed"], round(each["accuracy"] * 30)) for each in report["methods"].values()] == [
        (1, 29)
    ] * 2
    assert report["failures"]["cases"][0]["facts"]["Error"] == "too long"
    mended = Scripted(lambda request, _: number_in(request))
    assert evaluate(mended, methods="single", work="work")["methods"]["single"]["accuracy"] == 1
    assert len(mended.requests) == 1


def test_chain_of_thought_is_free_to_reason_where_answers_are_listed():
    model = Scripted(lambda request, _: "A" if request.allowed else "Red is wrong. The answer is (B).")
    rows = [{"question": "The sky?", "choices": ["red", "blue"], "gold": "B"}]
    methods = evaluate(model, rows, methods="single,cot")["methods"]
    assert (methods["single"]["accuracy"], methods["cot"]["accuracy"]) == (0, 1)


def test_dylan_stops_at_consensus_and_else_keeps_the_two_that_the_ranker_names():
    assert evaluate(saying("1"), ROWS[:1], methods="dylan")["methods"]["dylan"]["calls"] == 3
    model = saying(
        "#### 11", "#### 12", "#### 13", "#### 21", "#### 22", "#### 23", "B, C", "#### 1", "#### 2"
    )
    dylan = evaluate(model, ROWS[:1], methods="dylan")["methods"]["dylan"]
    assert (dylan["calls"], dylan["accuracy"]) == (9, 1)
    assert re.findall(r"#### (\d+)", prompt_of(model.requests[-1])) == ["22", "23"]


def test_hila_asks_once_however_many_agents_defer_and_reads_only_the_chosen_cues():
    def script(request, _):
        return request.allowed[-1 if number_in(request) <= 6 else 0] if request.score else "0"

    report = evaluate(model := Scripted(script), methods="hila", sweeps=["cues=none,control"])
    hila = report["methods"]["hila"]
    assert (hila["asked"], hila["accuracy"], hila["actions"]) == (
        0.2,
        0.2,
        {"eval": 0.8, "create": 0, "defer": 0.2},
    )
    shown = {
        tuple(re.findall(r"^(Con\w+|Monitoring):", prompt_of(r), re.M)) for r in model.requests if r.score
    }
    assert shown == {("Control", "Monitoring", "Consensus"), (), ("Control",)}


def test_what_a_back_end_cannot_support_is_skipped_with_the_reason():
    report = evaluate("recorded", synthetic(12), expert="none")
    assert list(report["methods"]) == ["handraise", "single", "self-consistency"]
    assert "recording" in report["skipped"]["debate"] and "no expert" in report["skipped"]["margin"]
    assert "published" in report["skipped"]["aflow"]
    with pytest.raises(InputError, match="no method can run here; cot: new drafts"):
        evaluate("recorded", synthetic(3), methods="cot")


def test_nothing_is_scored_on_rows_that_it_was_fitted_on():
    """Each question's topic is its own but for its repeats, so a policy that saw the row would know it."""
    dice, rows = random.Random(0), []
    for number in range(40):
        row = {"question": f"Q{'x' * number}?", "topic": f"t{number}", "gold": dice.choice("12")}
        rows += [row | {"kind": "number", "drafts": [{"model": "m", "text": "The answer is 1"}]}] * 12
    methods = evaluate("recorded", rows, methods="handraise,oracle")["methods"]
    assert methods["handraise"]["apgr"] < 0.6 < methods["oracle"]["apgr"]


def test_the_setting_achieves_the_headline_on_new_questions():
    write_records("past.jsonl", synthetic(400))
    write_records("new.jsonl", synthetic(400, seed=1, start=400))
    report = Evaluation(encoder="none", methods="handraise", expert_delay=360).run("past.jsonl")
    ours = report["methods"]["handraise"]
    assert ours["interval"][0] < 0.95 < ours["interval"][1]
    assert (
        f"Send {ours['asked']:.0%} of the questions to the expert ({100 * ours['asked']:.1f} hours"
        in report["headline"]
    )
    train, run = (shlex.split(line.replace("NEW_FILE", "new.jsonl"))[1:] for line in report["setting"])
    assert CliRunner().invoke(app, train).exit_code == 0
    said = CliRunner().invoke(app, [*run, "--expert", "stored", "--json"]).stdout
    asked, accuracy = (float(re.search(rf'"{name}": ([\d.]+)', said)[1]) for name in ("asked", "accuracy"))
    assert (asked / 400, accuracy) == pytest.approx((ours["asked"], ours["accuracy"]), abs=0.06)


def test_experts_answers_serve_in_place_of_gold():
    rows = [row | {"gold": None} for row in synthetic(30)]
    rows[0]["expert"] = "I cannot say."
    report = evaluate("recorded", rows, methods="handraise,expert")
    assert (report["questions"], report["methods"]["expert"]["accuracy"]) == (29, 1)
    assert "agreement with the expert" in report["headline"] and "Left out" in report["notes"][0]


def test_a_person_is_asked_each_question_once_over_all_runs_and_sweeps():
    person = Person(lambda ticket: ticket.question.text)
    for _ in range(2):
        report = evaluate(fallible(), expert=person, methods="expert", work="work", sweeps={"agents": [1, 2]})
    assert len(person.tickets) == len(ROWS) and report["methods"]["expert"]["accuracy"] == 1


def test_sweeps_vary_one_setting_each():
    sweeps = {"agents": [1, 5], "expert-error": [0.5], "budget": [0.1], "model": [saying("1", name="one")]}
    prices = {"input_price": 2, "output_price": 10, "expert_price": 0.5}
    swept = evaluate(fallible(), methods="handraise,debate,expert", sweeps=sweeps, **prices)["sweeps"]
    assert "debate" in swept["agents"]["1"]["skipped"]
    debate = swept["agents"]["5"]["methods"]["debate"]
    assert (debate["calls"], debate["money_per_1000"]) == (15, 15 * (10 * 2 + 5 * 10) / 1000)
    expert = swept["expert_error"]["0.5"]["methods"]["expert"]
    assert 0.25 < expert["accuracy"] < 0.75 and (expert["unparsed"], expert["money_per_1000"]) == (0, 500)
    assert swept["budget"]["0.1"]["methods"]["handraise"]["asked"] == 0.1
    assert swept["model"]["one"]["methods"]["debate"]["accuracy"] == pytest.approx(1 / 30, abs=1e-5)


def test_a_sweep_keeps_the_aim_and_pairs_each_change_with_the_first_value():
    report = evaluate(fallible(), methods="single,expert", sweeps=["expert-error=0", "expert-error=0.5"])
    sound, erring = report["sweeps"]["expert_error"].values()
    assert sound["aim"] == erring["aim"] == {"target_accuracy": 0.95}
    expert = erring["methods"]["expert"]
    assert expert["change"] == pytest.approx(expert["accuracy"] - 1, abs=1e-5)
    assert expert["change_interval"][0] < expert["change"] < expert["change_interval"][1] < 0
    rows = sweep_table(report["sweeps"]["expert_error"]).rows
    assert list(rows) == ["single, any", "expert, 0", "expert, 0.5"]


@pytest.mark.parametrize(("aim", "asked"), [({}, 0.2), ({"budget": 0.1}, 0.1), ({"defer_cost": 0.6}, 0)])
def test_ones_own_policy_asks_where_its_gain_exceeds_the_cost(aim, asked):
    class Doubter(Policy):
        name = "doubter"

        async def plan(self, state, price):
            doubts = state.drafts and int(state.drafts[0].answer) <= 6
            return Plan(take=0, gain=0.5 if doubts else 0.1) if state.drafts else Plan(state.create([0]))

    model = Scripted(lambda request, _: number_in(request))
    report = evaluate(model, policy=Doubter(), methods="policy", **{"defer_cost": 0.3} | aim)
    assert report["methods"]["policy"]["asked"] == pytest.approx(asked)


def test_an_experts_hint_is_their_first_step_and_never_the_answer():
    rows = [
        {
            "question": "First?",
            "gold": "8",
            "expert": "Double 2 to get 4.\nThen again.\n#### 8",
            "kind": "number",
        },
        {"question": "Second?", "gold": "8", "expert": "It is 8. That is all.\n#### 8", "kind": "number"},
    ]
    evaluate(model := saying("1"), rows, methods="single", hints="expert")
    assert [r.messages[-1]["content"] for r in model.requests] == [
        "First?\n\nHint from a person: Double 2 to get 4.",
        "Second?",
    ]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"methods": "debat"}, "unknown method 'debat'"),
        ({"sweeps": ["colour=red"]}, "NAME is one of"),
        ({"sweeps": ["agents=3,0"]}, "--agents '0'"),
        ({"sweeps": ["expert=gold,nobody"]}, "unknown expert"),
        ({"sweeps": ["sft-weight=0.1,1"]}, "--sft-weight shapes .* needs --train"),
        ({"epochs": 0, "train": ROWS}, "epochs must be above 0"),
        ({"kind": "os:getcwd"}, "is no kind"),
        ({"cues": "luck"}, "consensus"),
        ({"expert": "inbox"}, "every question"),
        ({"expert": "stored"}, "--expert-column"),
        ({"expert_error": 2}, "--expert-error"),
        ({"dlpo": "nowhere"}, "needs a local: model"),
        ({"rows": ["No gold?"]}, "--gold-column"),
    ],
)
def test_bad_input_is_refused_before_any_token_is_spent(options, said):
    with pytest.raises(InputError, match=said):
        evaluate(model := fallible(), **options)
    assert model.requests == []


def test_labels_need_no_model_and_each_cache_has_the_history_of_its_rival():
    rows, named = shop_messages()[0][:150], "handraise,handraise-cold,cache,cache-cold,margin"
    report = Evaluation(kind="label", methods=named, budget=0.3).run(rows)
    ours, cold, cache, empty = report["methods"].values()
    assert ours["asked"] == cache["asked"] == 0.3 and cold["asked"] == empty["asked"]
    assert ours["accuracy"] > cache["accuracy"] > empty["accuracy"] > 0.4
    assert empty["curve"][0] == 0 and 0.5 < cache["curve"][0] < 1  # it holds other rows, and not its own
    first, *_, last = report["learning_curve"]
    assert last["unaided_accuracy"] > first["unaided_accuracy"]


def test_the_student_does_not_change_what_the_agents_draft():
    rows, model = shop_messages()[0][:12], Scripted(lambda request, _: request.allowed[0])
    Evaluation(model, kind="label", methods="handraise,self-consistency").run(rows)
    assert len(model.requests) == 3 * len(rows)
