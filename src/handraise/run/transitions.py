"""An episode's lifecycle: the one place that gives it another stage."""

from dataclasses import replace
from typing import Any

from handraise.policy.base import Plan
from handraise.policy.state import EXPERT, State
from handraise.questions.types import Reason
from handraise.run.episode import Episode
from handraise.run.events import (
    Answered,
    AnswerLost,
    Asked,
    AskedAgain,
    Assessment,
    Drafted,
    Event,
    ExpertReplied,
    Failed,
    Followed,
    Held,
    Judged,
    Outdated,
    Refused,
    Released,
    Resumed,
    SentBack,
    Superseded,
)
from handraise.run.overflow import why_no_answer


def transition(episode: Episode, event: Event) -> Episode:
    """The episode after the event. It reads and changes nothing else."""
    match episode.stage, event:
        case _, Resumed(first_state):
            return _resumed(episode, first_state)
        case "drafting" | "held" | "failed", Superseded():
            return replace(episode, stage="superseded", error=None)

        case "drafting", Drafted(state, recalled):
            return replace(episode, state=state, plan=None, recalled=episode.recalled | recalled)
        case "drafting" | "held", Judged(state, plan):
            return replace(episode, stage="held", state=state, plan=plan, cheapest=None)
        case "drafting" | "held", SentBack(state, plan):
            return replace(episode, stage="drafting", state=state, plan=plan)
        case "drafting", Failed(error):
            return replace(episode, stage="failed", plan=None, error=error)

        case "held", Held(assessment, reason):
            return _assessed(episode, assessment, reason=reason)
        case "held", Refused(reason):
            return replace(episode, stage="drafting", reason=reason, ask_probability=None)
        case "held" | "waiting", Released(reason, assessment):
            episode = _assessed(episode, assessment, reason=reason)
            return replace(episode, **_release(episode, reason))
        case "drafting" | "held", Asked(ticket, reason, assessment, opened):
            changes = {"ticket": ticket, "reason": reason, "asked": opened, "plan": _plan_to_keep(episode)}
            return _assessed(episode, assessment, stage="waiting", **changes)

        case "waiting", Drafted(state, recalled):
            return replace(episode, state=state, recalled=episode.recalled | recalled)
        case "waiting", Failed(error):
            return replace(episode, error=error)
        case "waiting", Followed(lead, tokens):
            state = replace(lead.state, tokens=episode.state.tokens + tokens)
            names = ("plan", "confidence", "doubt", "must_ask", "chances", "cheapest")
            verdict = {name: getattr(lead, name) for name in names}
            return replace(episode, state=state, recalled=episode.recalled | lead.recalled, **verdict)

        case "answered", AskedAgain():
            return replace(episode, asked_again=episode.asked_again + 1)
        case "answered", Drafted(state) if episode.asked_again:  # what asking again has cost
            return replace(episode, state=state)
        case "answered", Failed() if episode.asked_again:  # its ticket waits for someone else
            return episode

        case "waiting", Outdated():  # its ticket stands, with no guess to go out meanwhile
            blank = episode.state.undrafted_again()
            return replace(episode, state=blank, plan=Plan(), confidence=None, cheapest=None)
        case _, Outdated():
            fresh: dict[str, Any] = dict.fromkeys(
                ("plan", "confidence", "source", "reason", "ticket", "error")
            )
            return replace(episode, stage="drafting", state=episode.state.undrafted_again(), **fresh)

        case _, Answered(source, wording):
            reason = episode.reason if episode.ticket else "sure"
            return replace(
                episode, stage="answered", source=source, reason=reason, error=None, repeated=wording
            )
        case _, ExpertReplied(text):
            is_corrected = episode.expert_draft is not None and episode.expert_draft.text != text
            return replace(
                _rewound(episode) if is_corrected else episode, stage="drafting", source=None, error=None
            )
        case _, AnswerLost(None):
            return replace(_rewound(episode), stage="drafting", source=None, reason=None, ticket=None)
        case _, AnswerLost(ticket):
            reason = episode.reason if episode.reason == "audit" else "unsure"
            return replace(_rewound(episode), stage="waiting", source=None, reason=reason, ticket=ticket)

    raise AssertionError(f"an episode that is {episode.stage} cannot be {type(event).__name__}")


def _resumed(episode: Episode, first_state: State | None) -> Episode:
    if first_state is not None and episode.can_restart:
        return replace(episode, stage="drafting", state=first_state, plan=None, reason=None, error=None)
    if episode.stage == "failed" and episode.plan:  # no draft held an answer, so sample afresh
        blank = replace(episode.state, drafts=(), history=())
        episode = replace(episode, state=blank, attempt=episode.attempt + 1)
    if episode.stage in ("failed", "superseded"):
        return replace(episode, stage="drafting", plan=None, reason=None, error=None)
    return replace(episode, error=None) if episode.error else episode


def _assessed(episode: Episode, assessment: Assessment | None, **changes: Any) -> Episode:
    if assessment is not None:
        changes |= {name: getattr(assessment, name) for name in Assessment.__slots__}
    return replace(episode, **changes)


def _release(episode: Episode, reason: Reason) -> dict[str, Any]:
    if (taken := episode.taken) is not None and (reason == "shadow" or not episode.must_ask):
        return {"stage": "answered", "source": "expert" if taken.member == EXPERT else "team", "error": None}
    cause = "the budget is spent" if reason == "budget_spent" else "no expert was asked"
    if taken is not None:
        return {"stage": "failed", "error": f"this call needs a person's approval, and {cause}"}
    return {"stage": "failed", "error": f"no answer found: {why_no_answer(episode.state)}, and {cause}"}


def _plan_to_keep(episode: Episode) -> Plan | None:
    """One that joins a ticket before its verdict has no use for the moves that it was to play."""
    return episode.plan if episode.stage == "held" else None


def _rewound(episode: Episode) -> Episode:
    """Without the rounds that were played on an expert's answer."""
    return replace(episode, state=episode.state.after(1), plan=None) if episode.expert_draft else episode
