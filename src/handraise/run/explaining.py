"""Says why a question was asked, released or held, and what became of it since."""

from itertools import count
from typing import TYPE_CHECKING

from handraise.inbox.reasons import RULINGS
from handraise.policy.rationale import Rationale

if TYPE_CHECKING:
    from handraise.run.episode import Episode

WITHOUT_NUMBERS = {
    "sure": "It was not asked, because the team was sure enough.",
    "unsure": "It was asked, because the team was unsure.",
    "audit": "It was drawn at random for an audit.",
    "budget_spent": "It was not asked, although the team was unsure: no more could be asked.",
    "no_expert": "It was not asked, although the team was unsure: there is no expert.",
}
"""Under the paper's protocol, and for episodes that an older release decided."""


def explain(episode: "Episode", shadow: bool = False) -> str:
    """In `shadow` mode the gate only measures."""
    if episode.stage == "superseded":
        return "A run with other settings took this question over before it was decided."
    if episode.reason == "never_ask":
        return RULINGS["never_ask"]
    if shadow or episode.reason == "shadow":
        return RULINGS["shadow"] + " This one was drawn to be graded." * (episode.reason == "audit")
    why = episode.rationale
    if episode.stage == "drafting" or (episode.stage == "held" and not (why and why.action == "hold")):
        return "It is not decided yet. The team is still at work."
    if why:
        return " ".join(filter(None, (_ruling(episode, why), _trust(why), _since(episode, why))))
    if episode.source == "memory":
        return "It got a person's answer to the same question, so nobody was asked for it."
    if episode.ticket and not episode.asked:
        return "The same question had a ticket already, so it shares that."
    if episode.source == "expert" and not episode.ticket:
        return "It was not asked. A person has given an answer since, which is its result."
    return WITHOUT_NUMBERS.get(episode.reason or "", "It failed before it could be decided.")


def _ruling(episode: "Episode", why: Rationale) -> str:
    cause = _cause(episode, why)
    match why.action, why.need:
        case "ask", _:
            return f"It was asked, because {cause}."
        case "audit", _:
            chance = _percent(episode.ask_probability or 1)
            return (
                f"It was drawn at random for an audit, with a chance of {chance}. "
                f"The answer was {_percent(why.confidence)} likely right."
            )
        case "check", _:
            return "It was asked, because the approved answer that it would get is due for a check."
        case "release", "sure":
            return f"It was not asked, because {cause}."
        case "release", _:
            return f"It would have been asked, because {cause}. But {_obstacle(episode, why)}."
        case "hold", "sure":
            return (
                f"It was held until people have answered more of this file, which may change the decision. "
                f"So far {cause}."
            )
    later = "the answers to earlier tickets may yet settle it"
    is_capped = why.need == "refused" or episode.reason == "budget_spent"
    return f"It was held for a later wave: {cause}, but {_obstacle(episode, why) if is_capped else later}."


def _cause(episode: "Episode", why: Rationale) -> str:
    is_sure, right = why.need == "sure", _percent(why.confidence)
    gain, price = _told_apart(why.value, why.bar)
    saving = f"asking was expected to save {gain} wrong answers"
    saving += f" (with what missing {why.label} costs)" if why.label else ""
    match why.basis:
        case "rule":
            rule = RULINGS[episode.must_ask] if episode.must_ask else "A person must approve this call."
            return rule[0].lower() + rule[1:-1]
        case "recall":
            return (
                f"it was {_percent(why.value)} likely to be {why.label}, "
                f"which is too much to pass over if {why.bar * 100:g}% of those are to be found"
            )
        case "no_answer":
            return "no draft held an answer"
        case "target" if is_sure:
            return (
                f"the target of {why.bar * 100:g}% right can do without a check of it ({right} likely right)"
            )
        case "target":
            return (
                f"the target of {why.bar * 100:g}% right needs the riskiest answers checked, "
                f"and this was one ({right} likely right)"
            )
        case "budget" if is_sure:
            return f"{saving}, too little for a place in the budget of {why.bar * 100:g}%"
        case "budget":
            return f"{saving}, and the budget of {why.bar * 100:g}% goes where asking saves most"
    return f"{saving}, {'no more' if is_sure else 'more'} than the {price} that an ask costs"


def _obstacle(episode: "Episode", why: Rationale) -> str:
    if episode.reason == "no_expert":
        return "there is no expert"
    return "the budget had no room for it" if why.need == "refused" else "no more could be asked that day"


def _trust(why: Rationale) -> str:
    if why.if_trusted is None or why.basis in ("rule", "recall", "no_answer") or why.action == "check":
        return ""
    whole, counted = _percent(why.if_trusted), _percent(why.confidence)
    cause = (
        "since a draft or the latest checks speak against it"
        if why.is_overturned
        else "until people have confirmed more answers like it"
    )
    return f"Its confidence of {whole} counted as {counted}, {cause}." if whole != counted else ""


def _since(episode: "Episode", why: Rationale) -> str:
    if why.action in ("release", "hold"):
        if episode.ticket:
            return "Since then the same question has got a ticket, which it shares."
        return "A person's answer has since become its result." * (episode.source in ("expert", "memory"))
    if episode.source == "team" and episode.reason == "sure":
        return "The team then became sure, by a hint or by what it learned, and answered it."
    return "Nobody answered by the deadline, so the team's guess went out." * (episode.source == "team")


def _told_apart(gain: float, price: float) -> tuple[str, str]:
    """With as many digits as it takes to see that the gain is the larger, if it is."""
    digits = next(n for n in count(2) if gain <= price or round(gain, n) > price)
    return f"{max(0.0, gain if gain > price else min(round(gain, digits), price)):.{digits}f}", f"{price:g}"


def _percent(share: float) -> str:
    """Only a certainty reads as 0% or 100%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.{0 if 0.05 <= share <= 0.95 or share in (0, 1) else 1}%}"
