"""Asking and uploading."""

import asyncio
import csv
import io
import json
import re
from urllib.parse import unquote

from browser import browser, visit  # noqa: F401
from scripted import Scripted, plain_team, saying, shop_messages
from serving import eventually, serving
from stored import stored_bytes

from handraise import Team
from handraise.run.queue import uploads
from handraise.server.reports import own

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


EXPORT = (
    "sep=;\nMay;;;\nKey;Subject;Body;Body\nA-1;Easy café;One;Two\nA-2;;;\nKey;Subject;Body;Body\nTotal;2\n"
)


def test_an_export_is_read_as_it_comes_and_goes_back_under_its_whole_name():
    with serving(plain_team(model := easy_or_hard())) as served:
        name, client = f"R&D v1.2 {'long ' * 15}2026.05.csv", served.client("application")
        named = {"question_column": ["Subject", "Body"], "id_column": "Key"}
        place = upload(client, EXPORT.encode("cp1252"), name, **named)
        assert results(client, place) == {"A-1": "4", "A-2": None}
        assert model.requests[0].question.text == "Subject: Easy café\n\nBody: One\n\nTwo"
        for said in (
            "above the header: row 1.",
            "header: row 5.",
            "totals: row 6.",
            "question is missing",
            "1 failed",
        ):
            assert said in client.get(place).text
        table = client.get(f"{place}/results.csv")
        assert unquote(table.headers["content-disposition"]).endswith(f"''{name[:-4]}-results.csv")
        header, first, second = table.content.decode("utf-8-sig").splitlines()
        assert header.startswith("Key;Subject;Body;Body;id;status;") and second.startswith(
            "A-2;;;;A-2;failed;"
        )
        assert first.startswith("A-1;Easy café;One;Two;A-1;answered;4;")


def test_columns_are_remembered_for_their_caller_alone():
    with serving(plain_team(easy_or_hard())) as served:
        shop, other = served.client("application", "shop"), served.client("application", "other")
        upload(shop, EXPORT, question_column="Subject, Body", id_column="Key")
        assert results(shop, upload(shop)).keys() == {"a", "b", "c"}
        assert results(shop, upload(shop, EXPORT)).keys() == {"A-1", "A-2"}
        assert "Subject, Body as last time" in shop.get("/ask").text
        refusal = other.post("/ask/uploads", files={"file": ("a.csv", EXPORT)})
        assert refusal.status_code == 400 and "name it under Question columns below" in refusal.text
        refusal = other.post("/ask/uploads", files={"file": ("a.csv", "id,question\n1,A?\n1,B?")})
        assert "choose another id column below, or write none there to number" in refusal.text


def test_a_waiting_question_stays_listed_after_an_upload_and_later_questions(monkeypatch):
    monkeypatch.setattr(own, "SEARCHED", 5)
    monkeypatch.setattr(own, "LISTED", 2)
    with serving(plain_team(easy_or_hard())) as served:
        client = served.client("application")
        for question in ("Hard wombat?", "Easy first?", "Easy second?", "Easy third?"):
            client.post("/ask", data={"question": question})
        results(client, upload(client, "question\n" + "".join(f"Easy {n}?\n" for n in range(9))))
        served.drain()
        listed = re.findall(r'href="/ask/\w+">(.+?)<', client.get("/ask").text)
        assert listed == ["Easy third?", "Easy second?", "Hard wombat?"]


def test_a_refused_form_keeps_its_file(visit):  # noqa: F811
    with serving(plain_team(easy_or_hard())) as served:
        page = visit(served, "/ask", "application")
        page.set_input_files("#file", {"name": "may.csv", "mimeType": "text/csv", "buffer": EXPORT.encode()})
        page.get_by_role("button", name="Upload").click()
        assert "'Subject', 'Body'" in page.get_by_role("alert").inner_text()
        page.get_by_label("Question columns").fill("Subject\nBody")
        page.get_by_role("button", name="Upload").click()
        page.get_by_text("Subject: Easy café").wait_for()
        assert "/ask/uploads/" in page.url
