"""With no expert there is nothing to choose."""

from handraise.policy import gate
from handraise.policy.gate import Aim
from handraise.policy.ledger import Ledger
from handraise.run.gates.base import Decisions, Gate, Situation
from handraise.run.gates.decisions import DecisionBuilder, rank


class UnaidedGate(Gate):
    """Everything is released, and what would have been asked says so."""

    def decide(self, situation: Situation) -> Decisions:
        tolerated = 1 - self._aim.target_accuracy if self._aim.target_accuracy else self._aim.cost
        ranking = rank(situation.held, self._config, situation.snapshot, self._dice())
        aim = Aim(tolerated, target_recall=self._aim.target_recall, error_cost=self._aim.error_cost)
        ruling = gate.rule(aim, ranking, Ledger(), room=0)
        decisions = DecisionBuilder(situation.held, ranking, ruling, aim)
        decisions.release(ruling.refused, "no_expert")
        decisions.release(ruling.sure, "sure")
        return Decisions(decisions.made)
