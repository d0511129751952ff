"""Homes with open tickets, for the tests of the inbox."""

from scripted import plain_team

from handraise.inbox.review import Review
from handraise.settings.service import ServiceSettings
from handraise.store import tickets


def split(question, *texts, **fields):
    """A row on whose recorded drafts the team cannot agree."""
    drafts = [{"model": f"member {n}", "text": text} for n, text in enumerate(texts, 1)]
    return {"question": question, "drafts": drafts, **fields}


def sums(count):
    return [
        split(f"What is {n} + {n}?", f"It is {2 * n}.", f"It is {2 * n + 1}.", f"So {2 * n}.")
        for n in range(count)
    ]


def waiting(rows, **options):
    """A team that has run the rows, and their tickets' ids, which queue in that order."""
    team = plain_team("recorded", **options)
    ids = [result.ticket for result in team.run(rows)]
    with team.home.database.write() as connection:
        for place, id in enumerate(ids):
            tickets.change(connection, id, worth=1 - place / 100)
    return team, ids


def review_of(team, **settings):
    return Review(team.home, ServiceSettings(**settings))
