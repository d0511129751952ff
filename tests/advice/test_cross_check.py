"""The evaluator's form, and small talk. The scripted readings are faults that a real small model made."""

import pytest
from advice_shop import reading

from handraise import Reply, Team

PLACES = [
    {"name": "Sakura", "food": "japanese", "area": "north", "hours": "open late on most days of the week"},
    {"name": "Roma", "food": "italian", "area": "north", "hours": "closed on most public holidays"},
    {"name": "Napoli", "food": "italian", "area": "south", "hours": "open from noon until it is dark"},
]
NORTH, SOUTH = ((area, "area", "has", area) for area in ("north", "south"))


def advise(request, claims, method="handraise", **script):
    team = Team(reading({request: claims}, **script), encoder="none", expert="none")
    return team.advise(request, catalog=PLACES, method=method)


def understood(advice):
    return [(check.text, check.understood) for check in advice.constraints]


@pytest.mark.parametrize("column", ["food", "other"])
def test_the_form_names_the_value_that_words_stand_for(column):
    claims, form = [("sushi", column, "has", "sushi")], {"food": ["japanese"]}
    advice = advise("sushi", claims, form=form)
    assert (advice.name, understood(advice)) == ("Sakura", [("sushi", "food = japanese")])
    assert advise("sushi", claims, "no-evaluator", form=form).name is None


@pytest.mark.parametrize("choice", ["other", "italian"])
def test_a_value_that_the_catalogue_lacks_is_not_swapped_for_another(choice):
    claims = [("Greek", "food", "has", "Greek")]
    assert advise("Greek", claims, form={"food": [choice]}, unlike=["Greek"], needs=True).status == "none"


@pytest.mark.parametrize(("area", "name"), [(NORTH, "Sakura"), (SOUTH, None)])
def test_what_only_the_form_finds_narrows_the_rows_or_is_asked_about(area, name):
    advice = advise(
        f"anything but pasta up {area[0]}", [area], form={"food": ["not italian"]}, avoided=["italian"]
    )
    assert advice.name == name and (name or "food is not italian" in advice.clarify.options)


@pytest.mark.parametrize(("form", "status"), [({"area": ["south"]}, "none"), ({}, "unsure")])
def test_the_form_breaks_a_tie_between_readings_even_if_nothing_then_fits(form, status):
    japanese, either = ("Japanese", "food", "has", "japanese"), ("south", "area", "has", "south or north")
    assert advise("Japanese, down south", ([japanese, SOUTH], [japanese, either]), form=form).status == status


@pytest.mark.parametrize(("form", "status"), [({}, "recommended"), ({"area": ["south"]}, "unsure")])
def test_reflection_reverses_two_readings_but_asks_if_the_form_agrees_with_them(form, status):
    reversed_ = {"down south": [("south", "area", "has no", "south")]}
    assert advise("down south", [SOUTH], form=form, avoided=["south"], revisions=reversed_).status == status


def test_the_second_of_two_exclusions_is_not_passed_over():
    request, catalogue = (
        "we are tired of pubs and cafes",
        [{"name": f"Place {n}", "type": kind} for n, kind in enumerate(["pub", "cafe"] * 4)],
    )
    model = reading({request: [(request, "type", "has no", "pub")]}, needs=True)
    advice = Team(model, encoder="none", expert="none").advise(request, catalog=catalogue)
    assert advice.status == "unsure" and "type is not cafe" in advice.clarify.options


def test_a_majority_never_outvotes_an_exclusion():
    wants, avoids = (("not Italian", "food", operator, "italian") for operator in ("has", "has no"))
    assert advise("not Italian", ([wants], [avoids]), form={"food": ["italian"]}).status == "unsure"


@pytest.mark.parametrize(
    "claims",
    [[("it's dark out", "hours", "has", "dark")], [("it's dark out", "other", "has", "lamps")], []],
)
def test_small_talk_is_no_condition_whatever_was_made_of_it(claims):
    advice = advise("north, it's dark out", [NORTH, *claims])
    assert understood(advice) == [("north", "area = north")] and advice.status == "recommended"
    assert advice.notes == ("Not checked: it's dark out.",)


@pytest.mark.parametrize(("topic", "status"), [("food", "unsure"), ("area", "recommended")])
def test_words_matter_if_they_bear_on_a_column_that_is_yet_to_be_chosen(topic, status):
    assert advise("north, for my gran", [NORTH], topics={"for my gran": topic}).status == status


def test_words_that_name_a_value_are_never_small_talk():
    advice = advise("north, I am off Italians", [NORTH])
    assert "food is not italian" in advice.clarify.options


def test_nothing_is_asked_if_nothing_fits_whatever_the_answer():
    claims = [SOUTH, ("Japanese", "food", "has", "japanese")]
    assert advise("south, Japanese, with a piano", claims, needs=True).status == "none"


@pytest.mark.parametrize(
    "form", [{"area": ["not north", "not south"]}, {"area": "south"}, {"area": ["west"]}]
)
def test_a_field_that_makes_no_sense_is_left_out(form):
    advice = advise("Japanese food", [("Japanese food", "food", "has", "japanese")], form=form)
    assert understood(advice) == [("Japanese food", "food = japanese")]


BIKES = [
    {"name": name, "price": price, "ready": f"2027-01-{10 + n}"}
    for n, (name, price) in enumerate(
        {"Mule": 2400, "Odd": "?", "Ridge": 720, "Town": 320, "Fold": 550}.items()
    )
]


@pytest.mark.parametrize(("words", "is_read"), [("I live upstairs", False), ("ready by the 10th", True)])
def test_a_date_that_is_copied_from_the_catalogue_is_no_condition(words, is_read):
    team = Team(reading({words: [(words, "ready", "<=", "2027-01-10")]}), encoder="none", expert="none")
    assert (
        any("ready" in check.understood for check in team.advise(words, catalog=BIKES).constraints) == is_read
    )


def test_the_nearest_rows_miss_a_bound_by_the_least():
    advice = Team("none", encoder="none").advise("a bike", catalog=BIKES, require="price < 300")
    assert [row.title for row in advice.nearest] == ["Town", "Fold", "Ridge"]


def test_a_topic_is_the_one_that_the_model_named_even_if_it_gives_all_probabilities():
    request = "down south, by the river"
    model = reading({request: [SOUTH]}, topics={"by the river": "area"}, needs=True)
    plain = model.script

    def with_probabilities(asked, n):
        said = plain(asked, n)
        if asked.score or said not in asked.allowed:
            return said
        return Reply(said, probabilities={each: float(each == said) for each in asked.allowed})

    model.script = with_probabilities
    assert Team(model, encoder="none", expert="none").advise(request, catalog=PLACES).name == "Napoli"
