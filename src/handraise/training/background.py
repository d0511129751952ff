"""`serve --train-weights`: training on a thread and a copy of the model of its own, so no question waits."""

from collections.abc import Callable

from handraise import clock
from handraise.errors import HandraiseError, log
from handraise.run.pipeline import Pipeline
from handraise.run.queue.thread import LoopThread
from handraise.run.queue.worker import GRACE
from handraise.store import home_state, leases
from handraise.training.automatic import AutomaticTraining

PAUSE, RETRY_SECONDS = 1.0, 600


class BackgroundWeights:
    def __init__(self, pipeline: Callable[[], Pipeline]) -> None:
        """It raises at once if the team cannot be trained."""
        self.thread = LoopThread("weights", patience=GRACE)
        self._pipeline, self._training = pipeline, AutomaticTraining(pipeline)
        self._not_before, self._database = 0.0, pipeline().home.database
        self._idle_at: object = None

    async def run(self) -> None:
        await self.thread.repeat(self._step, PAUSE)

    async def _step(self) -> None:
        with self._database.read() as connection:
            now = home_state.moment(connection)._replace(lesson=0), leases.holder(connection, "training")
        if now == self._idle_at or clock.now() < self._not_before:
            return
        if (task := self._training.due_task()) is None:
            self._idle_at = now
            return
        try:
            await self._training.train(self._pipeline().config([task], ""))
        except Exception as error:  # the questions go on with the adapter that they have
            self._not_before = clock.now() + RETRY_SECONDS
            is_foreseen = isinstance(error, HandraiseError)
            log.error(
                "Training failed, and is tried again in ten minutes: %s", error, exc_info=not is_foreseen
            )
