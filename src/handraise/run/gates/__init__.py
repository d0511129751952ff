"""The gates. Each looks at a batch's held episodes, and returns what to ask, release or hold."""

from handraise.inbox.experts.base import Expert
from handraise.run.batch import Batch
from handraise.run.gates.base import Gate
from handraise.run.gates.file import FileGate
from handraise.run.gates.paper import PaperGate
from handraise.run.gates.stream import StreamGate
from handraise.run.gates.unaided import UnaidedGate


def gate_for(batch: Batch, expert: Expert | None) -> Gate:
    """With no `expert` at hand, tickets wait in the inbox."""
    config = batch.config
    if config.paper:
        return PaperGate(batch)
    if not (config.has_expert or config.shadow):
        return UnaidedGate(batch)
    return StreamGate(batch) if config.stream else FileGate(batch, expert)
