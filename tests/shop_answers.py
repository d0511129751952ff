"""A shop's free-text questions, approved answers and article, all model-written."""

from pathlib import Path

from handraise import Team

REFUND = "Refunds reach your account within 14 days of your return."
NEW_REFUND = "Refunds reach your account within 30 days of your return."
HOURS = "Our shop is open from 9 to 5 on weekdays."
ABROAD = "We ship to all countries of the EU for 6 euros."
ON_REFUNDS = [
    "How long does a refund take?",
    "When will I get my refund?",
    "How many days until my refund arrives?",
    "How long do I have to wait for my refund?",
    "When does the refund arrive?",
]
ON_PASSWORDS = ["How do I reset my password?", "I forgot my password", "How can I change my password?"]


def shop(model="none", **options):
    return Team(model, **{"kind": "open", "audit_rate": 0} | options)


def tickets_for(team, *questions):
    return [team.ask(question).ticket for question in questions]


def write_article():
    Path("help").mkdir()
    Path("help/returns.md").write_text(f"# Refunds\n\n{REFUND}\n")
    return Path("help")


def contradicted(team, *, general):
    """An approved answer whose question a person has since answered otherwise, with or without approving."""
    for ticket in tickets_for(team, *ON_REFUNDS[:2]):
        team.inbox.answer(ticket, REFUND, "ana", general=True)
    [old] = team.answers.list(REFUND)[:1]
    other = team.ask(f"Hello. {ON_REFUNDS[1]}")
    team.inbox.answer(other.ticket or other.id, NEW_REFUND, "ben", general=general)
    team.home.learner.librarian.compared()
    assert team.answers.get(old.id).state == "contradicted"
    return team.answers.get(old.id)
