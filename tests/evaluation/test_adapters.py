"""HILA's three stages and the transfer experiment, on a real (tiny) model."""

from pathlib import Path

from tiny_model import write_tiny_model

from handraise import Evaluation, Recipe
from handraise.evaluation.methods import hila

ROWS = [
    {"question": f"Which is it in case {n}?", "choices": ["this", "that"], "gold": "B"} for n in range(14)
]


def test_adapters_are_trained_on_other_rows_kept_and_used_by_any_method(tmp_path, monkeypatch):
    trainings, train = [], hila.train_adapter
    monkeypatch.setattr(
        hila, "train_adapter", lambda *given, **more: trainings.append(given) or train(*given, **more)
    )
    model = f"local:{write_tiny_model(tmp_path / 'model', tie_word_embeddings=True)}"
    shared = {"agents": 2, "rounds": 2, "work": "work", "encoder": "none"}
    recipe = Recipe(epochs=4, learning_rate=0.03, groups=4, sft_weight=3)
    stages = Evaluation(
        model, methods="hila-grpo,hila-dlpo", train=ROWS, recipe=recipe, create_cost=0.125, **shared
    )
    report = stages.run(ROWS[:6])
    (_, groups, none, _), (_, same_groups, demonstrations, _) = trainings
    assert groups == same_groups and len(groups) == 4 and none == []
    assert {group.rewards[-2] for group in groups if len(group.rewards) == 4} in (
        {0.875},
        {-0.125},
        {0.875, -0.125},
    )
    taught = sorted(each.messages[-1]["content"].partition("\n")[0] for each in demonstrations)
    assert taught == sorted(row["question"] for row in ROWS[6:])
    assert stages.run(ROWS[:6])["methods"] == report["methods"] and len(trainings) == 2

    adapter = Path(report["methods"]["hila-dlpo"]["adapter"])
    transfer = Evaluation(model, methods="single", **shared).run(ROWS[:6], sweeps={"adapter": [adapter]})
    with_adapter = transfer["sweeps"]["adapter"][str(adapter)]["methods"]["single"]
    assert with_adapter["accuracy"] > transfer["methods"]["single"]["accuracy"]
