"""What adapting the model of the person buys, on participants that it was not fitted on.

    python benchmarks/acceptance.py DATA

DATA/people holds the Human-Alignment Study Data (Nina Corvelo Benz, Max Planck Institute for Software
Systems, 2025; Networks-Learning/human-alignment-study), under the Open Data Commons Attribution License.
`handraise fit-people DATA/people` compares the acceptance curves and the shown confidences.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from itertools import compress, cycle, islice
from pathlib import Path

import numpy as np

from handraise.advice.person import PersonModel
from handraise.advice.person.curve import log_loss
from handraise.advice.person.fitting import LOGISTIC, NETWORK, Rounds, Scores, fit_model, held_out_logits
from handraise.advice.person.studies import BehaviourStudy, read_study

KNOWN = 10
UNADAPTED = "no adaptation"


def predicted(model, decisions):
    evidence = model.evidence(decisions)
    return model.adjustment(evidence.logits, evidence.agrees)


def own_rate(known, later):
    """The baseline with no model: the person's own rate on that side, with half a decision each way added."""
    counts = np.full((2, 2), 0.5)
    for decision in known:
        counts[int(decision.agrees), int(decision.accepted)] += 1
    return [np.log(counts[int(each.agrees), 1] / counts[int(each.agrees), 0]) for each in later]


def held_out_people(study):
    """Each fold is a deployment, which has its people's first decisions and predicts their later ones."""
    logits, scored = defaultdict(list), []
    for held in Rounds.of(study).folds():
        rest = BehaviourStudy(
            study.credit, list(compress(study.decisions, ~held)), list(compress(study.right, ~held))
        )
        model, _ = fit_model(LOGISTIC, rest)
        people = defaultdict(list)
        for decision in compress(study.decisions, held):
            people[decision.person].append(decision)
        logs = {n: [each for own in people.values() for each in own[:n]] for n in (3, KNOWN)}
        newcomer = model.adapted(logs[KNOWN], None)
        for person, own in people.items():
            known, later = own[:KNOWN], own[KNOWN:]
            scored += later
            logits[UNADAPTED].extend(predicted(model, later))
            logits[f"their own rate in {KNOWN}, no model"].extend(own_rate(known, later))
            logits["the deployment only"].extend(predicted(newcomer, later))
            logits[f"their {KNOWN} only"].extend(predicted(model.adapted(known, person), later))
            for n, log in logs.items():
                logits[f"the deployment and their {n}"].extend(predicted(model.adapted(log, person), later))
    return {name: np.array(values) for name, values in logits.items()}, scored


def print_scores(logits, decisions, baseline):
    """The interval is over people, as one person's decisions are alike."""
    agrees, accepted = np.array([(each.agrees, each.accepted) for each in decisions]).T
    _, people = np.unique([each.person for each in decisions], return_inverse=True)
    print(f"\n{len(decisions):,} decisions of {people.max() + 1} held-out people")
    print("| | AUC | AUC, disagreeing | Brier | log loss | saved, 95% interval |\n" + "| --- " * 6 + "|")
    for name, values in logits.items():
        scores = Scores.of(values, agrees, accepted)
        saved = np.bincount(people, log_loss(logits[baseline], accepted) - log_loss(values, accepted))
        saved /= np.bincount(people)
        print(
            f"| {name} | {scores.auc:.3f} | {scores.auc_disagreeing:.3f} | {scores.brier:.4f} "
            f"| {scores.log_loss:.4f} | {saved.mean():.4f} ± {1.96 * saved.std() / len(saved) ** 0.5:.4f} |"
        )


def curves(study):
    """The network without traits too, to tell its shape's effect from theirs."""
    bare = replace(study, decisions=[replace(each, traits={}) for each in study.decisions])
    runs = {LOGISTIC: (LOGISTIC, study), NETWORK: (NETWORK, study), "network, no traits": (NETWORK, bare)}
    return {label: held_out_logits(name, Rounds.of(rows)) for label, (name, rows) in runs.items()}


def print_speed(study):
    model, many = PersonModel.shipped(), list(islice(cycle(study.decisions), 100_000))
    start = time.process_time()
    model.adapted(many, many[0].person)
    print(f"\nAdapting to {len(many):,} decisions takes {time.process_time() - start:.2f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    study = read_study(parser.parse_args().data / "people")
    print_scores(curves(study), study.decisions, LOGISTIC)
    print_scores(*held_out_people(study), UNADAPTED)
    print_speed(study)
