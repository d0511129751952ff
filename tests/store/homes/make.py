"""Store a home of the present format: `PYTHONPATH=tests python tests/store/homes/make.py`.

Run it once for each new migration. The home of a format that has been released is never made again.
All its content is model-written.
"""

import gzip
import io
import json
import tempfile
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path

from advice_shop import LAPTOPS
from scripted import Person, Scripted, plain_team, synthetic
from tiny_model import write_tiny_model
from waiting import decided, drain, running

from handraise import Columns, Recipe, Team
from handraise.models.local import LocalModel
from handraise.questions.writing import as_record
from handraise.server.tokens import Tokens
from handraise.server.uploads import Uploads
from handraise.store.migrating import FORMAT


def adapter():
    model = LocalModel(write_tiny_model("tiny", hidden_size=8, num_hidden_layers=1))
    rows = [{"question": f"Is {n} even?", "expert": "yes"} for n in range(0, 48, 2)]
    with plain_team(model, kind="label", labels=["yes", "no"], agents=1) as team:
        version = team.train(rows, weights=True, recipe=Recipe(epochs=2, groups=4, learning_rate=0.05))
    assert version.versions[-1].status == "live"
    return version.versions[-1].id


def finished_file():
    rows = [{"id": "a", "question": "Two and two?"}, {"id": "b", "question": "How many in a baker's dozen?"}]
    model = Scripted(lambda request, n: 4 if "Two" in request.question.text else 11 + n)
    results = plain_team(model, expert=Person("One more than twelve: 13")).run(rows)
    return {"rows": rows, "results": [*map(as_record, results)]}


def held_file():
    team, rows = Team("recorded", target_accuracy=0.95, wave=6), synthetic(40, start=200)
    trained = team.train([row | {"expert": None} for row in synthetic(120, deceptive=0.15)])
    assert trained.versions[0].status == "live"
    team.run(rows)
    ticket = team.inbox.list()[0]
    gold = next(row["gold"] for row in rows if row["question"] == ticket.question.text)
    for text in ("0", gold):  # a slip, and its correction
        team.inbox.answer(ticket.id, text, "reviewer")
    assert team.run(rows).summary.open_tickets and team.status()["held"]
    return rows


def advice():
    team = Team("none")
    first = team.advise("a laptop", catalog=LAPTOPS, require="weight < 2")
    second = team.decide(first.id, False, "weight < 1.2", LAPTOPS)
    team.decide(second.id, True)
    return [first.as_record(), second.as_record()]


def upload(service):
    uploads = Uploads(service)
    rows = "".join(json.dumps(row | {"desk": "north"}) + "\n" for row in synthetic(3, hard=0, start=400))
    id = uploads.add("shop", "shop", "monday.jsonl", io.BytesIO(rows.encode()), Columns())
    drain(service)
    return {"id": id, "csv": uploads.export(uploads.get(id, None), "csv").decode("utf-8-sig")}


def served():
    team = plain_team("recorded")
    drafts = [{"model": "a", "text": str(n)} for n in (6, 7, 7)]
    sent = {"question": "Days in a week?", "drafts": drafts, "caller": "shop", "idempotency_key": "order 1"}
    with running(team) as service:
        outcome, uploaded = decided(service, **sent), upload(service)
    return {
        "token": Tokens(team.home.database).create("shop", "application"),
        "submission": {"sent": sent, "id": outcome.id, "ticket": outcome.ticket},
        "upload": uploaded,
    }


def main():
    (folder := Path(__file__).resolve().parent / FORMAT).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        facts = {"adapter": adapter(), "finished": finished_file(), "held": held_file(), "advice": advice()}
        facts |= served()
        team = Team()
        facts["status"] = {
            name: team.status()[name]
            for name in ("questions", "expert_answers", "asked", "open_tickets", "held", "versions")
        }
        facts["tickets"] = {t.id: [t.question.text, [*map(asdict, t.drafts)]] for t in team.inbox.list()}
        team.home.database.scrub()
        content = Path(".handraise/handraise.db").read_bytes()
    assert scratch.encode() not in content
    (folder / "handraise.db.gz").write_bytes(gzip.compress(content, mtime=0))
    (folder / "facts.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main()
