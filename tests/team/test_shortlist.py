"""With many labels, a model is shown those that could be right."""

from scripted import Person, Scripted

from handraise import Reply, Team

STOCK = """apples bicycles candles drums engines flags guitars hats ink jam kites lamps maps nails oars
pianos quilts ropes saddles tents umbrellas violins wigs yachts zips bread cheese soap tea wool"""
GOODS = STOCK.split()
LABELS = [*GOODS, "Q7"]
PAST = [
    {"question": asking.format(good), "expert": good}
    for good in GOODS
    for asking in ("Do you sell {}?", "I am looking for {}")
]
EASY, DECLINED, STRANGE = "Do you have any violins?", "Do you have any tents?", "Why is the sky red at dusk?"


def script(request, n):
    declines = request.question.text == DECLINED and "none of these" in request.allowed
    return Reply("None of these." if declines else "violins", 100, 1)


def test_a_model_sees_the_likely_labels_and_all_if_it_or_the_student_is_at_a_loss():
    with Team("none", labels=LABELS) as team:
        team.train(PAST)
    model, truth = Scripted(script), {EASY: "violins", DECLINED: "tents", STRANGE: "maps"}
    person = Person(lambda ticket: truth[ticket.question.text])
    with Team(model, agents=1, rounds=1, expert=person, defer_cost=0.01) as team:
        tokens = [team.ask(text).tokens for text in truth]

    listed = [each.messages[0]["content"].split("\n\n")[0].splitlines()[1:] for each in model.requests]
    assert listed == [list(each.allowed) for each in model.requests]
    (*likely, way_out), declined, second_call, strange = listed
    assert {"violins", "Q7"} <= {*likely} and len(likely) < 15  # Q7 has no answer yet, so it may be anything
    assert likely == sorted(likely, key=LABELS.index) and way_out == "none of these"
    assert "tents" in declined and second_call == strange == LABELS
    assert tokens == [101, 202, 101]
