from scripted import plain_team, saying
from sqlalchemy import select, update

from handraise.kinds.number import Number
from handraise.learning.graded import load_graded
from handraise.store.tables import answers, lessons


def test_grades_of_a_state_that_has_since_grown_are_made_anew():
    """A quick answer can be graded, and its grades stored, around the write that adds further drafts."""
    team = plain_team(saying("#### 1", "#### 2", "#### 3"))
    team.inbox.answer(team.ask("Hard?").ticket, "2", "ann")
    with team.home.database.write() as connection:
        id, answer = connection.scalar(select(lessons.c.id)), connection.scalar(select(answers.c.id))
        connection.execute(update(lessons).values(grades=[False], graded_by=answer))
    [graded] = load_graded(team.home.database, {id: answer}, lambda question: Number())
    assert graded.lesson.right[:3] == (False, True, False)
