"""The methods that an evaluation compares. Adding one is a function from a `Bench` to an `Outcome`."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from handraise.evaluation.bench import Bench
from handraise.evaluation.methods import cache, cold, hila, routing, trained, unaided
from handraise.evaluation.outcome import Outcome


class Method(NamedTuple):
    run: Callable[[Bench], Awaitable[Outcome]]
    about: str


METHODS = {
    "handraise": Method(trained.handraise, "Handraise after training on other rows of this file"),
    "handraise-cold": Method(cold.first_day, "Handraise from an empty home, audits included"),
    "single": Method(unaided.single, "one agent's first draft"),
    "cot": Method(unaided.chain_of_thought, "one agent, told to reason before it answers"),
    "self-consistency": Method(unaided.self_consistency, "the vote over the agents' first drafts"),
    "debate": Method(unaided.debate, "LLM-Debate: all agents rewrite in every round"),
    "dylan": Method(unaided.dylan, "DyLAN: a debate that stops early and drops weak agents"),
    "expert": Method(routing.expert_only, "the expert answers everything"),
    "random": Method(routing.random, "the vote, with questions sent to the expert at random"),
    "confidence": Method(routing.confidence, "one agent, which asks where its tokens were least probable"),
    "margin": Method(routing.margin, "asks where the vote is most split"),
    "cache": Method(cache.filled, "the expert's answer to the most similar of the other rows"),
    "cache-cold": Method(cache.from_empty, "a similarity cache that starts empty"),
    "oracle": Method(routing.oracle, "the vote, asking exactly where that helps"),
    "policy": Method(routing.own_policy, "the policy given with --policy"),
    "hila": Method(hila.untrained, "HILA as published, untrained"),
    "hila-grpo": Method(hila.grpo, "HILA as published, after GRPO"),
    "hila-dlpo": Method(hila.dlpo, "HILA as published, after DLPO"),
}
