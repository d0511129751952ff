"""Handraise's advice beside a single shot and the paper's loop, and its ablations.

    python benchmarks/advice.py DATA WORK cambridge|athens [--model MODEL] [--only METHOD ...]

DATA/advice holds the Cambridge catalogues of budzianowski/multiwoz (MIT) and the Athens requests of
AILabDsUnipi/HCRA (CC BY-NC 4.0). Each method has its own home under WORK, so a run resumes where it stopped.
"""

import argparse
import json
import random
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from advice_grading import FIRST, grade, load_catalogue, load_requests, passing_share

from handraise import Catalogue, Method, Team, Wish
from handraise.advice import measuring
from handraise.advice.grounds import OPTIONS_UNFILTERED
from handraise.advice.search import Search
from handraise.advice.types import METHODS
from handraise.advice.wishes import read_wishes
from handraise.models.encoder import Encoder
from handraise.models.local import LocalModel

WAVE = 16
ATHENS_FIRST = 32
WITHOUT_MODEL = {"filter": {}, "filter-no-encoder": {"encoder": "none"}}
ATHENS = {name: METHODS[name] for name in ("handraise", "no-memory", "no-reflection", "paper")} | {
    "paper-no-memory": replace(METHODS["paper"], remembers=False)
}


def in_words(attribute, operator, value):
    if operator == "<=":
        return f"{attribute} is at most {value}"
    return f"{attribute} is {'not ' * (operator == 'not in')}{' or '.join(value)}"


def wish_for(request, method: Method):
    """The paper's evaluator is told the true conditions. Every other method has only the request."""
    told = method.paper and method.evaluates
    require = tuple(in_words(**condition) for condition in request["conditions"]) if told else ()
    return Wish(request["request"], require, id=request["id"])


def advise(arguments, name, method, wishes, catalog=None):
    options = {"model": arguments.model, "max_tokens": arguments.max_tokens, "expert": "none"}
    options |= {"model": "none"} | WITHOUT_MODEL[name] if name in WITHOUT_MODEL else {}
    team = Team(home=arguments.work / f"{arguments.study}-{name}", concurrency=WAVE, **options)
    advice = []
    for start in range(0, len(wishes), WAVE):
        if time.monotonic() > arguments.deadline:
            raise SystemExit(f"out of time in {name}; run again to go on")
        advice += team.advise_all(wishes[start : start + WAVE], catalog=catalog, method=method)
    return advice


def cambridge(arguments):
    folder = arguments.data / "advice"
    requests = load_requests(arguments.requests)
    if arguments.sample:
        requests = random.Random(0).sample(requests, arguments.sample)
    requests = sorted(requests, key=lambda r: r["catalog"])[: arguments.limit]
    rows = {request["catalog"]: load_catalogue(folder, request) for request in requests}
    possible = [request for request in requests if request["possible"]]
    searches = {name: Search(Catalogue(each), Encoder()) for name, each in rows.items()}

    def is_offered(request):
        search, catalogue = searches[request["catalog"]], rows[request["catalog"]]
        offered = search.best(request["request"], search.everything, OPTIONS_UNFILTERED)
        return any(grade(request, catalogue[row], catalogue) for row in offered)

    chance = sum(passing_share(request, rows[request["catalog"]]) for request in possible) / len(possible)
    print(f"{len(requests)} requests, {len(possible)} possible. A random row passes {chance:.1%}.")
    print(f"The baselines' options hold a passing row for {sum(map(is_offered, possible))} of them.")
    for name in arguments.only or [*WITHOUT_MODEL, *METHODS]:
        method, advice = METHODS.get(name, Method()), []
        for catalog, group in groupby(requests, lambda request: request["catalog"]):
            advice += advise(arguments, name, method, [wish_for(r, method) for r in group], folder / catalog)
        pairs = list(zip(requests, advice, strict=True))
        passes = [grade(request, each.item, rows[request["catalog"]]) for request, each in pairs]
        yield name, measuring.graded(advice, [request["possible"] for request in requests], passes)
        for (request, each), good in zip(pairs, passes, strict=True):
            if arguments.misses and not (good or (each.status == "none" and not request["possible"])):
                read = "; ".join(check.understood for check in each.constraints)
                print(f"  {request['id']} {request['request']!r}: {each.recommendation} [{read}]")


def athens(arguments):
    wishes = read_wishes(arguments.data / "advice" / "athens-requests.csv", limit=arguments.limit)
    for name in arguments.only or ATHENS:
        for part in wishes[:ATHENS_FIRST], wishes[ATHENS_FIRST:]:
            yield f"{name}, {len(part)}", measuring.self_judged(advise(arguments, name, ATHENS[name], part))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("study", choices=["cambridge", "athens"])
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=40)
    parser.add_argument("--requests", type=Path, default=FIRST)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--sample", type=int, help="a seeded random subset of the Cambridge requests")
    parser.add_argument("--misses", action="store_true", help="list the requests that went wrong")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no wave after so long")
    arguments = parser.parse_args()
    arguments.deadline = time.monotonic() + arguments.seconds
    if arguments.model.startswith("local:"):  # one copy for all methods
        arguments.model = LocalModel(arguments.model.removeprefix("local:"))
    for name, figures in {"cambridge": cambridge, "athens": athens}[arguments.study](arguments):
        rounded = {key: value and round(value, 3) for key, value in figures.items()}
        print(json.dumps({"method": name} | rounded), flush=True)
