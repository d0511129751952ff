"""Aims and costs in plain words, for the terminal and the pages."""

from handraise.policy.gate import Aim


def describe_aim(aim: Aim) -> str:
    parts = []
    if aim.target_accuracy:
        parts.append(f"{aim.target_accuracy * 100:g}% right")
    if aim.defer_cost is not None:
        parts.append(f"an ask costs {aim.defer_cost:g} wrong answers")
    parts += [f"{recall * 100:g}% of {label} found" for label, recall in (aim.target_recall or {}).items()]
    parts += [f"missing {label} costs {cost:g}" for label, cost in (aim.error_cost or {}).items()]
    if aim.budget is not None:
        parts.append(f"at most {aim.budget * 100:g}% asked")
    return ", ".join(parts)


def describe_money(money: float, currency: str) -> str:
    return f"{money:,.{4 if 0 < money < 0.1 else 2}f} {currency}"
