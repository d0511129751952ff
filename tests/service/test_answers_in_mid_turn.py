import json

from serving import serving

from handraise import Reply, Team

FIRST, SECOND = "What is the first entry?", "What is the second entry?"


class Divided:
    """Its drafts differ on the first question, which a person answers while it drafts the second."""

    name, team, calls = "divided", None, 0

    async def reply(self, request):
        if request.question.text == SECOND and (tickets := self.team.inbox.list()):
            self.team.inbox.answer(tickets[0], "7", "ann")
        self.calls += request.question.text == FIRST
        return Reply(str(100 + self.calls), 10, 5)


def upload(served, *questions):
    content = "".join(json.dumps({"question": question}) + "\n" for question in questions)
    place = served.client().post("/ask/uploads", files={"file": ("a.jsonl", content)}).headers["location"]
    served.drain()
    return [*map(json.loads, served.client().get(f"{place}/results.jsonl").text.splitlines())]


def test_under_the_papers_protocol_an_answer_that_comes_during_a_turn_gets_its_next_round(tmp_path):
    model, options = Divided(), {"kind": "number", "protocol": "paper", "policy": "margin", "encoder": "none"}
    with Team(model, home=tmp_path, **options) as model.team, serving(model.team) as served:
        assert upload(served, FIRST)[0]["status"] == "waiting"
        first, _ = upload(served, FIRST, SECOND)
    assert (first["status"], first["answer"]) == ("answered", "7")
