"""Asking and uploading."""

import asyncio
import csv
import io
import json

from scripted import Scripted, plain_team, saying, shop_messages
from serving import eventually, serving
from stored import stored_bytes

from handraise import Team
from handraise.run.queue import uploads

FILE = "id,question\na,Easy zebra?\nb,Hard quokka?\nc,Easy ocelot?\n"


def easy_or_hard():
    return Scripted(lambda request, n: f"#### {n if 'Hard' in request.question.text else 4}")


def upload(client, text=FILE, name="pets.csv", **fields):
    response = client.post("/ask/uploads", files={"file": (name, text)}, data=fields)
    assert response.status_code == 303, response.text
    return response.headers["location"]


def results(client, place):
    eventually(lambda: "Answered" in client.get(place).text)
    lines = client.get(f"{place}/results.jsonl").text.splitlines()
    return {result["id"]: result["answer"] for result in map(json.loads, lines)}


def test_a_download_holds_every_answer_and_correction_given_before_it():
    with serving(team := plain_team(model := easy_or_hard())) as served:
        place = upload(client := served.client("application"))
        assert results(client, place) == {"a": "4", "b": None, "c": "4"}
        calls, [ticket] = len(model.requests), team.inbox.list()
        for answer in ("7", "8"):
            team.inbox.answer(ticket, answer)
            assert results(client, place) == {"a": "4", "b": answer, "c": "4"}
        table = client.get(f"{place}/results.csv")
        assert [row["answer"] for row in csv.DictReader(io.StringIO(table.text))] == ["4", "8", "4"]
        assert table.headers["content-disposition"].endswith("pets-results.csv")
        assert client.get(f"{place}/results.xlsx").content[:2] == b"PK" and len(model.requests) == calls


def test_an_upload_survives_a_restart_and_takes_up_answers_by_itself():
    stuck = Scripted(lambda *_: asyncio.sleep(600))
    with serving(plain_team(stuck)) as served:
        place = upload(served.client("application"))
        eventually(lambda: stuck.requests)
    with serving(team := plain_team(easy_or_hard())) as served:
        eventually(lambda: "with a person now" in served.client("application").get(place).text)
    team.inbox.answer(team.inbox.list()[0], "7654")
    with serving(plain_team(easy_or_hard())) as served:
        eventually(lambda: "7654" in served.client("application").get(place).text)


def test_forget_reaches_one_row_or_the_whole_file():
    with serving(team := plain_team(easy_or_hard())) as served:
        place = upload(client := served.client("application"))
        results(client, place)
        assert b"zebra" in stored_bytes()
        team.forget("a")
        assert results(client, place).keys() == {"b", "c"} and b"zebra" not in stored_bytes()
        assert served.client().post(f"{place}/forget").status_code == 303
        assert client.get(place).status_code == 404 and team.inbox.list() == []
    assert not any(word in stored_bytes() for word in (b"quokka", b"ocelot", b"pets.csv"))


def test_a_row_that_is_forgotten_just_as_its_run_begins_does_not_come_back(monkeypatch):
    item_of, read = uploads.item_of, []

    def forgetting_meanwhile(row):
        if not read:
            team.forget("a")
        read.append(row)
        return item_of(row)

    monkeypatch.setattr(uploads, "item_of", forgetting_meanwhile)
    with serving(team := plain_team(easy_or_hard())) as served:
        place = upload(client := served.client("application"))
        assert results(client, place) == {"b": None, "c": "4"}
    assert b"zebra" not in stored_bytes()


def test_an_application_sees_only_its_own():
    with serving(plain_team(saying("#### 4"))) as served:
        shop, other = served.client("application", "shop"), served.client("application", "other")
        place, asked = upload(shop), shop.post("/ask", data={"question": "Our wombat?"}).headers["location"]
        eventually(lambda: "wombat" in shop.get("/ask").text)
        for path in (place, f"{place}/results.csv", asked):
            assert (shop.get(path).status_code, other.get(path).status_code) == (200, 404)
        assert other.post(f"{place}/run").status_code == 404
        assert "wombat" not in other.get("/ask").text and "pets" not in other.get("/ask").text


def test_a_form_that_is_sent_twice_asks_once():
    with serving(plain_team(saying("#### 4"))) as served:
        client, form = served.client(), {"question": "Two and two?", "once": "1"}
        places = [client.post("/ask", data=form | {"once": once}).headers["location"] for once in "112"]
    assert places[0] == places[1] != places[2]


def test_bad_input_comes_back_with_its_cause_and_stores_nothing(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_ROWS", 3)
    with serving(team := plain_team(saying("#### 4"))) as served:
        client = served.client()
        files = {
            ("../../a.csv", "id,question\n1,A?\n1,B?\n"): ">a.csv, row 3: duplicate id",
            ("a.exe", FILE): ">a.exe: the name must end in",
            ("a.csv", FILE + "d,More?\n"): "more than 3 rows",
            ("a.xlsx", "not a workbook"): ">a.xlsx",
        }
        for file, cause in files.items():
            response = client.post("/ask/uploads", files={"file": file})
            assert response.status_code == 400 and cause in response.text
        response = client.post("/ask", data={"question": " ", "context": "Typed with care"})
        assert "the question is missing" in response.text and "Typed with care" in response.text
        assert team.status()["questions"] == 0
        assert results(client, upload(client, "a,b\nWhy?,x\n", question_column="a")) == {"1": "4"}


def test_after_a_label_is_added_the_page_the_download_and_the_dashboard_agree():
    rows, labels = shop_messages()
    gold = {row.question.text: row.gold for row in rows[:120]}
    text = "".join(json.dumps({"question": question}) + "\n" for question in gold)
    for listed in (labels, [*labels, "gift_cards"]):
        with serving(Team("none", labels=listed, target_accuracy=0.95, wave=10)) as served:
            client, inbox = served.client(), served.team.inbox
            if listed == labels:
                place = upload(client, text, "shop.jsonl")
            for _ in range(2):
                served.drain()
                for ticket in inbox.list()[:7]:
                    inbox.answer(ticket, gold[ticket.question.text])
            served.drain()
            downloaded = map(json.loads, client.get(f"{place}/results.jsonl").text.splitlines())
            asked = sum(result["ticket"] is not None for result in downloaded)
            assert f">{asked} tickets<" in client.get(place).text and asked == served.team.status()["asked"]
            assert client.get("/dashboard").text.count("shop.jsonl") == 1


def test_under_other_labels_an_upload_keeps_its_own_and_its_results():
    def labelling(*labels):
        return serving(plain_team(saying(labels[0]), kind="label", labels=labels))

    with labelling("cat", "dog") as served:
        place = upload(client := served.client())
        before = results(client, place)
    with labelling("red", "blue") as served:
        (client := served.client()).post(f"{place}/run")
        served.drain()
        assert results(client, place) == before and served.team.status()["questions"] == 3
