"""HILA's protocol as published has no gate of its own: the agents decide."""

from handraise.run.episode import Episode
from handraise.run.events import Assessment, Refused, Released
from handraise.run.gates.base import Ask, Decision, Decisions, Gate, Situation


class PaperGate(Gate):
    """Agents that defer get the expert, first come first served. A finished vote is released."""

    def decide(self, situation: Situation) -> Decisions:
        return Decisions({episode.key: self._decide(episode) for episode in situation.held})

    def _decide(self, episode: Episode) -> Decision:
        if verdict := episode.verdict:
            doubt = (1 - verdict.confidence) / 2
            assessment = Assessment(verdict.confidence, doubt, ask_probability=episode.ask_probability)
            return Released(episode.reason or "sure", assessment)
        if not self._config.has_expert:
            return Refused("no_expert")
        return Ask("unsure", Assessment(None, ask_probability=1.0), otherwise=Refused("budget_spent"))
