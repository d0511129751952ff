"""The methods that can be compared. Each takes an `EvalContext` and gives a `MethodOutcome`."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from handraise.evaluation.context import EvalContext
from handraise.evaluation.methods import cache, cold, hila, routing, trained, unaided
from handraise.evaluation.outcome import MethodOutcome


class EvalMethod(NamedTuple):
    run: Callable[[EvalContext], Awaitable[MethodOutcome]]
    about: str


METHODS = {
    "handraise": EvalMethod(trained.handraise, "Handraise after training on other rows of this file"),
    "handraise-cold": EvalMethod(cold.first_day, "Handraise from an empty home, audits included"),
    "single": EvalMethod(unaided.single, "one agent's first draft"),
    "cot": EvalMethod(unaided.chain_of_thought, "one agent, told to reason before it answers"),
    "self-consistency": EvalMethod(unaided.self_consistency, "the vote over the agents' first drafts"),
    "debate": EvalMethod(unaided.debate, "LLM-Debate: all agents rewrite in every round"),
    "dylan": EvalMethod(unaided.dylan, "DyLAN: a debate that stops early and drops weak agents"),
    "expert": EvalMethod(routing.expert_only, "the expert answers everything"),
    "random": EvalMethod(routing.random, "the vote, with questions sent to the expert at random"),
    "confidence": EvalMethod(
        routing.confidence, "one agent, which asks where its tokens were least probable"
    ),
    "margin": EvalMethod(routing.margin, "asks where the vote is most split"),
    "cache": EvalMethod(cache.filled, "the expert's answer to the most similar of the other rows"),
    "cache-cold": EvalMethod(cache.from_empty, "a similarity cache that starts empty"),
    "oracle": EvalMethod(routing.oracle, "the vote, asking exactly where that helps"),
    "policy": EvalMethod(routing.own_policy, "the policy given with --policy"),
    "hila": EvalMethod(hila.untrained, "HILA as published, untrained"),
    "hila-grpo": EvalMethod(hila.grpo, "HILA as published, after GRPO"),
    "hila-dlpo": EvalMethod(hila.dlpo, "HILA as published, after DLPO"),
}
