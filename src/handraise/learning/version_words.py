"""A version's exam in words, for the command line and the dashboard."""

from collections.abc import Mapping
from typing import Any


def describe_exam(report: Mapping[str, Any]) -> str:
    score, before, seats = report["score"], report["before"], report.get("apprentice")
    if seats is None:
        parts = [f"held-out score {score:.3f} against {before:.3f} before"]
    else:
        parts = [f"{score:.0%} of {report['held_out']:,} held-out answers right, against {before:.0%} before"]
        if not seats:
            parts.append("not yet passed as an apprentice")
        elif len(seats) < len(report["tasks"]):
            parts.append(f"passed as an apprentice at {len(seats)} of {len(report['tasks'])} tasks")
        else:
            parts.append("passed as an apprentice")
    if general := report.get("general"):
        parts.append(f"general skill {general['score']:.0%} against {general['plain']:.0%} untrained")
    return "; ".join(parts)
