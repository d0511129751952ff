"""Grades recommendations against a catalogue, with none of the product's constraint code.

    python benchmarks/advice_grading.py DATA

checks the requests beside this file against DATA/advice, the Cambridge catalogues of budzianowski/multiwoz
(MIT). The requests and their conditions are model-written. The reader was developed on
advice_requests_dev.jsonl and advice_requests.jsonl; advice_requests_second.jsonl is only for measuring.
"""

import argparse
import json
from pathlib import Path

FIRST, SECOND, DEVELOPMENT = (
    Path(__file__).with_name(f"advice_requests{suffix}.jsonl") for suffix in ("", "_second", "_dev")
)
UNKNOWN = ("", "?")


def load_requests(path):
    """Each has `id`, `catalog` (a file name), `request`, `possible` and the true `conditions`."""
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def load_catalogue(folder, request):
    return json.loads((Path(folder) / request["catalog"]).read_text(encoding="utf-8"))


def grade(request, item, catalogue):
    """Whether `item` is a row of the catalogue, unchanged, that meets every condition."""
    return item in catalogue and all(meets(item, **condition) for condition in request["conditions"])


def meets(row, attribute, operator, value):
    cell = row.get(attribute, "")
    if cell in UNKNOWN:
        return False
    match operator:
        case "in":
            return cell in value
        case "not in":
            return cell not in value
        case "<=":  # a fee: "free" or "2.50 pounds"
            return (0 if cell == "free" else float(cell.split()[0])) <= value
    raise ValueError(f"unknown operator {operator!r}")


def passing_share(request, catalogue):
    """The chance that a random row passes."""
    return sum(grade(request, row, catalogue) for row in catalogue) / len(catalogue)


def wrong_flags(requests, folder):
    """The ids of the requests whose `possible` is untrue of their catalogue."""
    return [r["id"] for r in requests if r["possible"] != (passing_share(r, load_catalogue(folder, r)) > 0)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "advice"
    for path in FIRST, SECOND, DEVELOPMENT:
        requests = load_requests(path)
        if wrong := wrong_flags(requests, folder):
            raise SystemExit(f"{path.name}: `possible` is wrong for {', '.join(wrong)}")
        shares = [passing_share(r, load_catalogue(folder, r)) for r in requests if r["possible"]]
        print(
            f"{path.name}: {len(requests)} requests, {len(requests) - len(shares)} impossible; a random row "
            f"passes a possible one {sum(shares) / len(shares):.1%} of the time, {max(shares):.1%} at most"
        )
