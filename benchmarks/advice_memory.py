"""Whether advice asks less once a person has answered its questions.

    python benchmarks/advice_memory.py benchmarks/advice_sets/frozen --model local:MODEL

The folder holds the catalogues, `requests.jsonl` and `later.jsonl`, all model-written. A stand-in for the
person answers the questions about the first file. The second then comes, with and without memory.
"""

import argparse
import tempfile
from itertools import groupby
from pathlib import Path

from handraise import Catalogue, Team
from handraise.advice.types import Advice
from handraise.evaluation.advising import GradedRequest, read_requests
from handraise.evaluation.requester import answer
from handraise.models.base import Model


def advised(team: Team, file: Path, method: str) -> list[tuple[GradedRequest, Catalogue, Advice]]:
    requests, found = sorted(read_requests(file, file.parent), key=lambda each: str(each.catalog)), []
    for path, group in groupby(requests, lambda each: each.catalog):
        assert path
        own, catalogue = [*group], Catalogue.read(path)
        advice = team.advise_all([each.wish for each in own], catalog=path, method=method)
        found += [(request, catalogue, each) for request, each in zip(own, advice, strict=True)]
    return found


def measure(model: str | Model, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as home, Team(model, home=home, expert="none", concurrency=32) as team:
        for request, catalogue, advice in advised(team, folder / "requests.jsonl", "handraise"):
            if advice.clarify and (option := answer(advice, catalogue, request.admits)):
                team.clarify(advice.id, option)
        for method in ("no-memory", "handraise"):
            later = advised(team, folder / "later.jsonl", method)
            for kind in ("same", "reworded"):
                own = [(r, advice) for r, _, advice in later if str(r.wish.id).startswith(kind)]
                asked = sum(advice.status == "unsure" for _, advice in own)
                broke = sum(bool(advice.item and not r.admits(advice.item)) for r, advice in own)
                print(f"{method}, {kind}: asked about {asked} of {len(own)}, and broke {broke}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", required=True)
    arguments = parser.parse_args()
    measure(arguments.model, arguments.folder)
