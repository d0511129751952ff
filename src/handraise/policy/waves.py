"""How much to ask at a time. Each wave's answers teach the team, and so spare some later asks."""

import math

from handraise.policy.gate import Aim, Ranking, Ruling, audits_pay
from handraise.policy.ledger import Ledger

FIRST_WAVE, GROWTH, LARGEST_FOR_PEOPLE = 25, 0.15, 200


def wave_size(answers: int, people: bool) -> int:
    grown = max(FIRST_WAVE, int(GROWTH * answers))
    return min(grown, LARGEST_FOR_PEOPLE) if people else grown


def audits_planned(aim: Aim, population: float) -> int:
    """The audits that a file gets, whatever earlier files have shown. A target may buy more."""
    if aim.target_accuracy and aim.audit_rate is None:
        return int(min(2.5 * math.sqrt(population), population * min(0.05, (aim.budget or 1) / 10)))
    return int(aim.audit_share(population) * population)


def compose(
    aim: Aim,
    ranking: Ranking,
    ledger: Ledger,
    ruling: Ruling,
    size: int,
    audits_due: int,
    *,
    early: bool,
    student: bool,
) -> tuple[int, int]:
    """How many of the wanted to ask in a wave of `size`, and how many audits to draw.

    It is `early` while some of the file has no verdict yet.
    """
    wanted, near_the_end = len(ruling.wanted), not early and ruling.needed <= size
    if near_the_end and aim.target_accuracy:
        sizes = (size // 2, size // 4) if aim.audit_rate is None else ()
        paying = next((n for n in sizes if n >= 5 and audits_pay(aim, ranking, ledger, ruling, n)), 0)
        if audits := max(paying, min(audits_due, (size + 1) // 2)):
            return 0, audits
    if aim.target_recall:
        # These audits are due anyway, and each narrows the margin for which the asks are.
        audits = min(audits_due, 3 * size // 4 if wanted else size)
    elif student and aim.target_accuracy:
        # Earlier audits would measure a student that is about to be replaced.
        audits = min(audits_due, size // 3) if not early and ruling.needed <= 5 * size else 0
    else:
        audits = min(audits_due, size // 5 if early or wanted > size else size)
    asks = min(size - audits, wanted, max(wanted // (3 if student else 2), FIRST_WAVE))
    return (min(asks, ruling.needed // 2) if early and aim.target_accuracy else asks), audits
