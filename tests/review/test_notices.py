import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mailboxes import hook, mail_server
from markdown_it import MarkdownIt
from reviewing import review_of, split, sums, waiting
from serving import eventually, serving
from typer.testing import CliRunner

from handraise import InputError, UnavailableError
from handraise.cli import app
from handraise.inbox.notices import CLAIM_SECONDS, Notifier
from handraise.settings.service import load_service_settings
from handraise.store import notices
from handraise.store.database import Database

pytest.importorskip("apprise")
SECRET = "Zq7secret7Qz"
MARKUP = "<!channel> <at>bob</at> @here [pay](http://shop.test) <b>now</b>\r\nBcc: x@shop.test"


@pytest.fixture
def chat():
    with hook() as server:
        server.url = f"json://{server.place}/{SECRET}"
        yield server


def notifier(team, *notify, **settings):
    """As another process would have it."""
    database = Database(team.home.path, team.home.database.url)
    return Notifier(database, load_service_settings(notify=notify, **settings), "http://inbox.test")


def named_in(notice):
    return re.findall(r"/inbox/(\w+)", notice["message"])


def test_a_digest_names_what_is_new_once_and_no_question(chat, pass_time):
    team, ids = waiting(sums(12))
    assert notifier(team, chat.url).send_due() == 1
    [first] = chat.received
    assert first["title"] == "Handraise: 12 tickets need a person" and named_in(first) == ids[:10]
    assert "And 2 more" in first["message"] and "What is" not in str(first)

    answered, looked_at, new = [result.ticket for result in team.run(sums(15)[12:])]
    review = review_of(team, lease_seconds=500)
    review.answer(answered, "ann", "7")
    review.lease(looked_at, "ann")
    for seconds, sent in [(299, 0), (2, 1), (301, 1), (301, 0)]:
        pass_time(seconds)
        assert notifier(team, chat.url).send_due() == sent
    assert [*map(named_in, chat.received[1:])] == [[new], [looked_at]]
    assert "Waiting in all: 14." in chat.received[-1]["message"]


def test_overdue_passed_and_second_review_tickets_are_news_again(chat, pass_time):
    team, [late, second] = waiting(sums(2))
    sender, review = notifier(team, chat.url, deadline=1000), review_of(team, second_review=1)
    for change in (
        lambda: None,
        lambda: (review.pass_on(second, "ann", "ann"), pass_time(1), review.answer(second, "ann", "7")),
        lambda: review.pass_on(late, "ann", "admin", "A private note"),
        lambda: pass_time(1000),
    ):
        change()
        assert sender.send_due() == 1
        pass_time(300)
        assert sender.send_due() == 0
    summaries = [notice["message"].splitlines()[0] for notice in chat.received]
    assert summaries == ["2 new.", "1 for a second review.", "1 passed on.", "1 overdue."]
    assert "private" not in str(chat.received)


def test_people_hear_of_their_own_tickets_and_somebody_of_every_ticket(chat):
    rows = [row | {"topic": topic} for row, topic in zip(sums(3), ("cards", "loans", "other"), strict=True)]
    team, [cards, loans, other] = waiting(rows)
    team.inbox.route("ann", topics="cards")
    team.inbox.route("ben", topics="loans")
    notifier(team, f"ann=json://{chat.place}/ann", f"json://{chat.place}/all").send_due()
    notifier(team, f"ann=json://{chat.place}/a", f"cy,ben=json://{chat.place}/b").send_due()
    assert {notice["path"]: named_in(notice) for notice in chat.received} == {
        "/ann": [cards],
        "/all": [loans, other],
        "/a": [cards, other],
        "/b": [loans, other],
    }


def test_processes_at_once_send_one_digest_and_a_dead_ones_turn_comes_again(chat, pass_time):
    team, _ = waiting(sums(2))
    senders = [notifier(team, chat.url) for _ in range(4)]
    with team.home.database.write() as connection:
        assert notices.claim(connection, senders[0].channels[0].id, CLAIM_SECONDS)
    assert senders[1].send_due() == 0
    pass_time(CLAIM_SECONDS)
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(Notifier.send_due, senders)) == len(chat.received) == 1


def test_a_failure_is_shown_and_tried_again_and_the_url_stays_secret(chat, caplog, pass_time):
    team, ids = waiting(sums(2))
    chat.is_down = True
    with caplog.at_level(logging.INFO), serving(team, notify=[chat.url], notify_every=0.02) as served:
        client = served.client()
        page = eventually(lambda: "last notice failed" in (text := client.get("/dashboard").text) and text)
        chat.is_down = False
        pass_time(15)
        eventually(lambda: not served.app.state.notifier.failing())
        assert "last notice failed" not in client.get("/dashboard").text
    assert [*map(named_in, chat.received)] == [ids] and served.url in chat.received[0]["message"]
    stored = b"".join(path.read_bytes() for path in team.home.path.glob("handraise.db*"))
    assert "--notify entry 1 (JSON) did not take" in caplog.text and SECRET.encode() not in stored
    assert SECRET not in page + caplog.text + repr(served.service.settings)


def test_questions_are_sent_if_asked_for_and_stay_text_in_slack_teams_and_email(chat, monkeypatch):
    """Slack's and Teams's own plug-ins write the messages, which are then posted to the loopback server."""
    import requests

    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", f"http://{chat.place}")
    send = requests.Session.request  # for Teams, whose plug-in insists on TLS
    monkeypatch.setattr(
        requests.Session,
        "request",
        lambda self, method, url, **more: send(self, method, f"http://{chat.place}/", **more),
    )
    team, [ticket] = waiting([split(MARKUP, "1", "2")])
    with mail_server() as server:
        mail = f"mailto://{server.place}?from=bot@shop.test&to=ann@shop.test"
        urls = (
            "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
            f"workflows://{chat.place}/a1/b2/",
            mail,
        )
        assert notifier(team, *urls, notify_questions=True).send_due() == 3
    (slack, teams), [letter], link = chat.received, server.received, f"http://inbox.test/inbox/{ticket}"

    text = slack["attachments"][0]["text"]
    assert link in text and "&lt;!channel&gt;" in text and "<" not in text and "@here" not in text
    card = teams["attachments"][0]["content"]
    shown = MarkdownIt().render(card["body"][-1]["text"])
    assert re.findall('href="(.*?)"', shown) == [link, "http://inbox.test/inbox"]
    assert "&lt;b&gt;now" in shown and "entities" not in card["msteams"]
    assert (letter.get_content_type(), letter["To"], letter["Bcc"]) == ("text/plain", "ann@shop.test", None)
    assert "<b>now</b> Bcc:" in letter.get_content() and link in letter.get_content()


def test_the_command_and_its_refusals(chat, monkeypatch, caplog):
    def notify(*words):
        return CliRunner().invoke(app, ["inbox", "notify", *words], catch_exceptions=False).stdout

    waiting(sums(1))
    with pytest.raises(InputError, match="HANDRAISE_NOTIFY"):
        notify()
    monkeypatch.setenv("HANDRAISE_NOTIFY", f"{chat.url}\nann@shop.test=json://{chat.place}/ann?method=post")
    assert [notify("--test"), notify(), notify()] == ["2 sent.\n", "1 sent.\n", "0 sent.\n"]
    chat.is_down = True
    with pytest.raises(UnavailableError, match=r"entry 2 \(JSON\) did not take"):
        notify("--test")
    with pytest.raises(InputError, match="cannot use --notify entry 2") as refusal:
        notify("--notify", chat.url, "--notify", f"nothing://{SECRET}")
    assert SECRET not in str(refusal.value) + caplog.text
    Path("handraise.toml").write_text(f'notify = ["{chat.url}"]')
    with pytest.raises(InputError, match="takes no secrets; set HANDRAISE_NOTIFY"):
        notify()
