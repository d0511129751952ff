"""How hard a set of advice requests is. `handraise eval` compares the methods on it.

    python benchmarks/advice.py DATA REQUESTS

DATA/advice holds the Cambridge catalogues of budzianowski/multiwoz (MIT). The requests beside this file and
their conditions are model-written. The prompts were developed on tests/advice/cases, advice_sets/more.jsonl,
advice_sets/frozen, advice_requests_dev.jsonl and advice_requests_chatty.jsonl. advice_requests_second.jsonl
and advice_sets/second are only for measuring.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from handraise import Catalogue
from handraise.advice.catalogue.search import Search
from handraise.advice.grounds import OPTIONS_UNFILTERED
from handraise.evaluation.advising import read_requests
from handraise.evaluation.conditions import passes
from handraise.models.encoder import Encoder

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("requests", type=Path)
    arguments = parser.parse_args()
    requests = read_requests(arguments.requests, arguments.data / "advice")
    rows = {path: json.loads(path.read_text(encoding="utf-8")) for path in {r.catalog for r in requests}}
    searches = {path: Search(Catalogue(each), Encoder()) for path, each in rows.items()}
    shares, offered = [], 0
    for request in requests:
        search, catalogue = searches[request.catalog], rows[request.catalog]
        passing = [passes(row, request.conditions, [row]) for row in catalogue]
        options = search.best(request.wish.request, search.everything, OPTIONS_UNFILTERED)
        shares += [fmean(passing)] * any(passing)
        offered += any(passing[row] for row in options)
    print(f"{len(requests)} requests, {len(shares)} possible. A random row passes {fmean(shares):.1%}.")
    print(f"The baselines' options hold a passing row for {offered} of them.")
