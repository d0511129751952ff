"""Gives a runner's episodes the answers and tickets that exist for them, from any process."""

from functools import partial

from handraise.learning.tasks import listed_kind, task_of
from handraise.run.answers import NOTHING_YET, events_for, must_reopen, standings
from handraise.run.batch import Batch
from handraise.run.episode import Episode
from handraise.run.ticket_opener import TicketOpener
from handraise.store import general, questions
from handraise.store.home_state import Moment
from handraise.store.tickets import ticket_id


class AnswerFeed:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._database = batch, batch.home.database
        self._kinds = {task.name: listed_kind(task, batch.home.own_kinds) for task in batch.config.tasks}
        self._texts: dict[str, str | None] = {}
        self._seen: Moment | None = None

    def text_for(self, episode: Episode) -> str | None:
        """The expert's answer that stands."""
        return self._texts.get(episode.key)

    async def take_up(self) -> bool:
        """Returns whether the home has had any answer since the last call."""
        batch, seen = self._batch, self._seen
        self._seen = moment = self._database.moment()
        if seen and seen.answers == moment.answers:
            return False
        affected = list(batch.episodes.values())
        with self._database.read() as connection:
            if seen and (seen.epoch, seen.general) == (moment.epoch, moment.general):
                answered = questions.answered_since(connection, seen.answer)
                answered |= general.served_by(connection, answered) if moment.general else set()
                affected = [episode for episode in affected if batch.question_keys[episode.key] in answered]
            found = standings(connection, (e.question for e in affected), lambda q: self._kinds[task_of(q)])

        closed = {}
        for episode in affected:
            key = batch.question_keys[episode.key]
            standing = found.get((key, episode.question.kind), NOTHING_YET)
            self._texts[episode.key] = standing.text
            for event in events_for(episode, batch.config, standing):
                batch.apply(episode.key, event)
            if must_reopen(batch.episodes[episode.key], standing):
                closed[episode.key] = ticket_id(key)
        if closed:
            await batch.write(partial(TicketOpener(batch).reopen, set(closed.values()), moment), closed)
        return True
