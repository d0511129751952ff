"""The model reads and code checks. The scripted readings here are faults that a real small model made."""

import json

import pytest
from advice_shop import CASES, conditions, first_option, playing, reading
from fake_openai import FakeOpenAI
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import Scripted, prompt_of

from handraise import Catalogue, Team

ALLERGY = "a dish with rice, I am allergic to peanuts"
RICE = ("with rice", "Ingredients", "has", "rice")
AVOIDS, WANTS = (("allergic to peanuts", "Allergens", operator, "peanuts") for operator in ("has no", "has"))


def team_of(model, **options):
    return Team(model, **{"encoder": "none", "expert": "none"} | options)


def advise(model, request, catalog, **options):
    return team_of(model).advise(request, catalog=CASES / f"{catalog}.csv", **options)


@pytest.mark.parametrize(
    ("catalog", "request_", "claims", "understood"),
    [
        ("laptops", "under 3 lbs", [("under 3 lbs", "Weight (kg)", "<", "3")], ["Weight (kg) < 3 lbs"]),
        ("laptops", "under 3 lbs", [("under 3 lbs", "Weight (kg)", "<", "1.5")], ["Weight (kg) < 3 lbs"]),
        ("laptops", "below 1k", [("below 1k", "Price (£)", "<", "$1000")], ["Price (£) < 1000"]),
        ("laptops", "wieght under 1.3", [("weight under 1.3", "weight", "<", "1.3")], ["Weight (kg) < 1.3"]),
        ("laptops", "17 inch", [("17 inch", "screen", "=", "17")], ["Screen (in) >= 17", "Screen (in) < 18"]),
        ("flats", "unter 1.000 £", [("unter 1.000 £", "rent", "<", "1000")], ["Rent pcm < 1000"]),
        ("laptops", "a nice laptop", [("a nice laptop", "Brand", "has", "laptop")], []),
        (
            "laptops",
            "the lightest",
            [("lightest", "weight", "lowest", ""), ("no touchscreen", "other", "has", "x")],
            ["lowest Weight (kg)"],
        ),
        (
            "laptops",
            "HP oder Acer",
            [("HP", "Brand", "has", "HP"), ("Acer", "Brand", "has", "Acer")],
            ["Brand = HP or Brand = Acer"],
        ),
        ("flats", "with balconies", [("balconies", "other", "has", "balcony")], ["Notes has balcony"]),
        ("laptops", "HP or Acer", [("HP or Acer", "Brand", "has", "HP or Acer")], ["Brand has HP, Acer"]),
        (
            "dishes",
            "rice, chicken too",
            [("rice, chicken too", "Ingredients", "has", "rice, chicken")],
            ["Ingredients has rice", "Ingredients has chicken"],
        ),
        (
            "flats",
            "from 1 May 2027",
            [("from 1 May 2027", "rent", ">=", "2027-05-01")],
            ["Available from >= 2027-05-01"],
        ),
        ("flats", "3 or more", [("3 or more", "Bedrooms", ">=", "3 or")], ["Bedrooms >= 3"]),
        ("flats", "avec jardin", [("avec jardin", "other", "has", "garden")], ["Garden = yes"]),
        (
            "flats",
            "3 beds, and either a garden or under 1,350",
            [
                ("3 beds", "Bedrooms", "=", "3"),
                ("either a garden", "Garden", "=", "yes", "either"),
                ("or under 1,350", "rent", "<", "1350"),
            ],
            ["Bedrooms = 3", "Garden = yes or Rent pcm < 1350"],
        ),
    ],
)
def test_code_mends_what_it_can_prove(catalog, request_, claims, understood):
    advice = advise(reading({request_: claims}), request_, catalog)
    assert advice.status == "recommended" and [c.understood for c in advice.constraints] == understood
    assert all(check.met and check.text in request_ for check in advice.constraints)


@pytest.mark.parametrize(
    ("request_", "claims", "about"),
    [
        ("from 600 to 650", [("from 600 to 650", "Price (£)", ">=", "600")], "from 600 to 650"),
        ("a black one by Dell", [("a black one by Dell", "Colour", "has", "Black")], "Dell"),
        (
            "a black one, it must be waterproof",
            [("black", "Colour", "has", "Black")],
            "it must be waterproof",
        ),
        ("under $900", [("under $900", "Price (£)", "<", "900")], "under $900"),
        ("under £900", [("under £900", "Cost", "<", "900")], "under £900"),
        ("nothing gaudy", [("nothing gaudy", "Colour", "has no", "gaudy")], "nothing gaudy"),
        ("a big one", [("big", "Colour", ">", "Black")], "big"),
        ("a big one", "I would suggest the Omen 16.", "a big one"),
        ("a Dell under £900", conditions([("Dell", "Brand", "has", "Dell")] * 2)[:-40], "a Dell under £900"),
    ],
)
def test_what_is_left_unread_goes_to_the_person(request_, claims, about):
    advice = advise(reading({request_: claims}, needs=True), request_, "laptops")
    assert (advice.status, advice.item) == ("unsure", None) and f"“{about}”" in advice.clarify.question


def test_a_text_of_endless_clauses_costs_few_calls():
    advice = advise(reading({}, needs=True), "ab, " * 1000, "laptops")
    assert (advice.status, advice.model_calls) == ("unsure", 4) and len(advice.clarify.question) < 200


def test_what_was_left_out_is_read_again():
    request, black, dell = (
        "a black one by Dell",
        ("black", "Colour", "has", "Black"),
        ("by Dell", "Brand", "has", "Dell"),
    )
    assert advise(reading({request: [black]}, {request: [dell]}), request, "laptops").name == "Inspiron 15"


def test_reflection_is_told_what_code_found_wrong():
    faulty, mended = (("biggest screen", "screen", *rest) for rest in (("=", "max"), ("highest", "")))
    model = reading({"biggest screen": [faulty]}, {"biggest screen": [mended]}, needs=True)
    assert advise(model, "biggest screen", "laptops").name == "TUF Gaming A17"
    assert any("a value must be one number" in prompt_of(request) for request in model.requests)


def test_readings_that_point_a_bound_opposite_ways_always_go_to_the_person():
    claims = tuple([("by 1 March 2027", "available", sign, "2027-03-01")] for sign in "><")
    model = reading({"by 1 March 2027": claims}, picks=("Available from is after",))
    assert "Available from is before 2027-03-01" in advise(model, "by 1 March 2027", "flats").clarify.options


def test_small_talk_is_noted_and_lowers_the_confidence():
    cheapest = [("the cheapest", "Price", "lowest", "")]
    model = reading({"the cheapest": cheapest, "Good evening! the cheapest": cheapest})
    plain, chatty = (advise(model, text, "dishes") for text in ("the cheapest", "Good evening! the cheapest"))
    assert plain.name == chatty.name == "Halloumi wrap" and chatty.notes == ("Not checked: Good evening.",)
    assert plain.confidence < 1


def test_readings_that_differ_but_share_a_row_need_no_question():
    request, bound = "at most 1000", ("at most 1000", "rent", "<=", "1000")
    agreed = advise(reading({request: [bound]}), request, "flats")
    split = advise(reading({request: ([bound], [("at most 1000", "rent", "<=", "900")])}), request, "flats")
    assert split.name == "5 Arbury Court" and split.confidence < agreed.confidence


@pytest.mark.parametrize(("avoided", "status"), [(["peanuts"], "recommended"), ([], "unsure")])
def test_a_second_opinion_may_side_with_an_exclusion_but_not_against_it(avoided, status):
    advice = advise(reading({ALLERGY: ([RICE, WANTS], [RICE, AVOIDS])}, avoided=avoided), ALLERGY, "dishes")
    assert advice.status == status and advice.name in (None, "Mushroom risotto")


def test_where_the_evaluator_objects_reflection_revises_the_reading():
    def model():
        return reading({ALLERGY: [RICE, WANTS]}, {ALLERGY: [AVOIDS]}, avoided=["peanuts"])

    advice = advise(model(), ALLERGY, "dishes")
    assert [(trial.name, trial.right) for trial in advice.trials] == [
        ("Satay bowl", False),
        ("Mushroom risotto", True),
    ]
    assert advice.constraints[1].understood == "Allergens has no peanuts"
    assert advise(model(), ALLERGY, "dishes", method="no-reflection").status == "unsure"
    assert advise(model(), ALLERGY, "dishes", method="no-evaluator").name == "Satay bowl"


def test_an_objection_that_reflection_does_not_bear_out_is_put_to_the_person():
    advice = advise(reading({ALLERGY: [RICE, WANTS]}, avoided=["peanuts"]), ALLERGY, "dishes")
    assert advice.status == "unsure" and "Allergens has no peanuts" in advice.clarify.options


def test_a_word_of_the_request_in_another_column_is_a_question_of_polarity():
    rows = [
        {"name": "Brownie", "allergens": "", "topping": "peanuts"},
        {"name": "Bun", "allergens": "peanuts, egg"},
    ]
    model = reading({"no peanuts": [("no peanuts", "allergens", "has no", "peanuts")]}, avoided=["peanuts"])
    assert team_of(model).advise("no peanuts", catalog=rows).status == "none"


def test_the_evaluator_is_not_shown_the_reading():
    model = reading({ALLERGY: [RICE, AVOIDS]}, avoided=["peanuts"])
    advise(model, ALLERGY, "dishes")
    verdicts = [prompt_of(request) for request in model.requests if request.score]
    assert any("avoid peanuts" in prompt for prompt in verdicts)
    assert all(ALLERGY in prompt and "has no" not in prompt for prompt in verdicts)


def test_a_cell_that_denies_a_word_is_ruled_out():
    model = reading({"with a lift": [("a lift", "Notes", "has", "lift")]}, objects_to=["Notes: No lift."])
    advice = advise(model, "with a lift", "flats", require="lowest rent")
    assert [trial.name for trial in advice.trials] == ["Flat 9, Kings Court", "Flat 3, 8 Hills Road"]


def test_an_exclusion_names_the_values_that_it_covers():
    model = reading(
        {"no dairy": [("no dairy", "Ingredients", "has no", "dairy")]},
        covered=["cream", "halloumi"],
        avoided=["dairy"],
    )
    advice = advise(model, "no dairy", "dishes", require="lowest price")
    assert advice.name == "Hummus plate" and "dairy, cream, halloumi" in advice.constraints[1].understood


@pytest.mark.parametrize(("optional", "status"), [([], "none"), (["maybe blue"], "unsure")])
def test_nothing_fits_only_if_the_evaluator_takes_each_must_for_one(optional, status):
    claims = [("Apple", "Brand", "has", "Apple"), ("maybe blue", "Colour", "has", "Blue")]
    advice = advise(reading({"Apple, maybe blue": claims}, optional=optional), "Apple, maybe blue", "laptops")
    assert advice.status == status and (
        status == "none" or "Ideally Colour is Blue" in advice.clarify.options
    )


@pytest.mark.parametrize(
    ("reason", "claim", "understood"),
    [
        ("rent is too high", ("rent", "<=", "£1,100"), "Rent pcm < £950"),
        ("rent is too high", ("rent", "lowest", ""), "Rent pcm < £950"),
        ("too few bedrooms", ("Bedrooms", ">=", "1"), "Bedrooms > 1"),
        ("it should be 900 at most", ("rent", "<=", "900"), "Rent pcm <= 900"),
        ("not furnished", ("Furnished", "=", "no"), "Furnished = yes"),
        ("it is in Chesterton", ("Area", "has", "Chesterton"), "Area != Chesterton"),
    ],
)
def test_a_reason_is_read_with_the_rejected_row_in_view(reason, claim, understood):
    team = team_of(model := reading({reason: [(reason, *claim)]}, picks=("A lower Rent", "A higher Bed")))
    first = team.advise("a flat", catalog=CASES / "flats.csv", prefer="rent = 950")
    second = team.decide(first.id, False, reason)
    assert (second.constraints[-1].understood, second.constraints[-1].met) == (understood, True)
    assert any("Turned down: Address: 41 Chesterton Lane" in prompt_of(each) for each in model.requests)


@pytest.mark.parametrize(("signs", "name"), [("<>", "5 Arbury Court"), (">>", None)])
def test_a_complaint_is_not_taken_for_a_wish(signs, name):
    team = team_of(reading({"too high": tuple([("too high", "rent", sign, "£950")] for sign in signs)}))
    second = team.decide(
        team.advise("a flat", catalog=CASES / "flats.csv", prefer="rent = 950").id, False, "too high"
    )
    assert second.name == name and (name or second.status == "unsure")


def test_every_member_reads():
    members = [playing(first_option, name=name) for name in "abc"]
    team_of(members).advise("under $700", catalog=[{"name": "A", "price": {"new": 1}}])
    assert [sum(bool(request.schema) for request in member.requests) for member in members] == [1, 1, 1]


def test_an_api_model_is_given_the_schema_and_may_fence_its_reply():
    def reply(sent):
        if "response_format" in sent.body:
            return f"```json\n{conditions([('cheapest', 'Price', 'lowest', '')])}\n```"
        return "Yes."

    with FakeOpenAI(reply) as provider:
        advice = advise(f"openai:mock@{provider.url}", "the cheapest", "dishes")
    assert advice.name == "Halloumi wrap"


DISHES = Catalogue.read(CASES / "dishes.csv")
WORDS = st.sampled_from(
    ["rice", "peanuts", "yes", "no", "6", "£6", "3 kg", "", "a dish", "1e999", ","]
) | st.text(max_size=3)
CLAIMS = st.lists(
    st.tuples(
        WORDS,
        st.sampled_from([*DISHES.attributes, "other", "?"]),
        st.sampled_from(["<", ">=", "=", "has", "has no", "lowest", "?"]),
        WORDS,
        st.sampled_from(["must", "optional", "either"]),
    ),
    max_size=4,
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        CLAIMS.map(conditions) | st.sampled_from(["{}", '{"conditions": [1]}', "{"]), min_size=1, max_size=3
    ),
    st.randoms(),
)
def test_whatever_the_model_says_a_stated_constraint_holds_and_every_question_can_be_answered(replies, dice):
    def script(request, n):
        return replies[n % len(replies)] if request.schema else dice.choice(request.allowed)

    team = team_of(Scripted(script), memory=False)
    advice = team.advise(
        "a dish with rice, no peanuts, £6", catalog=DISHES, require="Allergens has no sesame"
    )
    for _ in range(12):
        if advice.clarify:
            assert len(set(advice.clarify.options)) == len(advice.clarify.options) > 1
            advice = team.clarify(advice.id, dice.choice(advice.clarify.options))
    assert advice.status in ("recommended", "none") and "sesame" not in json.dumps(advice.item)
