"""The rows here are synthetic. HAIID's layout is known from its description, not from its rows."""

import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from handraise.advice.person import PersonModel, home_model
from handraise.advice.person.fitting import NETWORK, Rounds, fit
from handraise.advice.person.model import SHIPPED
from handraise.advice.person.studies import read_study
from handraise.cli import app
from handraise.errors import InputError

CARDS = "participant_id,game_id,AI_conf,initial_decision,final_decision,outcome\n"
HAIID = "participant_id,advice_source,advice,response_1,response_2\n"


def write_haiid(path, logit, people=40):
    """People who accept with the log-odds `logit(shown, agrees, programmer)`."""
    rng = np.random.default_rng(0)
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*HAIID.strip().split(","), "age", "programming_experience"])
        for person in np.repeat(range(people), 32):
            shown, agrees, programmer = round(rng.uniform(0.55, 0.95), 2), rng.random() < 0.5, person % 2 == 0
            side = 1 if rng.random() < shown else -1
            accepted = rng.logistic() < logit(shown, agrees, programmer)
            sliders = side * (2 * shown - 1), side * (agrees - 0.5), side * (accepted - 0.5)
            writer.writerow([person, "ai", *sliders, 20 + person % 7, programmer])
    return path


def plain(shown, agrees, programmer):
    return 6 * (shown - 0.75) + 2 * agrees


def fit_people(*arguments):
    return CliRunner().invoke(app, ["fit-people", *map(str, arguments)], catch_exceptions=False).stdout


def rounds_of(study):
    rows = zip(study.decisions, study.right, strict=True)
    return [(each.person, each.shown, each.agrees, each.accepted, right) for each, right in rows]


def test_the_card_layout_is_read_with_its_survey_and_without_attention_checks(tmp_path):
    rows = "07,-2,,Red,Red,Red\n07,1,80,Black,Red,Black\n7,1,30,black,Black,Black\n7,2,50,Red,Red,Red\n"
    (tmp_path / "group_A.csv").write_text(CARDS + rows)
    (tmp_path / "survey.csv").write_text("Participant ID,Age,gender\n07,46,\n")
    (tmp_path / "columns.csv").write_text("column_name,meaning\nage,years\n")
    study = read_study(tmp_path)
    assert rounds_of(study) == [("07", 0.8, False, True, False), ("7", 0.7, True, True, True)]
    assert [each.traits for each in study.decisions] == [{"age": "46"}, {}]
    assert study.skipped == ("columns.csv",)


@pytest.mark.parametrize("spell", [str, lambda text: text.replace(",", ";").replace(".", ",")])
def test_haiid_signs_are_relative_to_the_right_label(tmp_path, spell):
    rows = "a,ai,-0.6,0.4,-0.1\na,ai,0.5,0.2,-0.3\na,human,0.5,1,1\na,ai,0,1,1\n"
    (tmp_path / "haiid.csv").write_text(spell(HAIID + rows))
    found = rounds_of(read_study(tmp_path / "haiid.csv"))
    assert found == [("a", 0.8, False, True, False), ("a", 0.75, True, False, True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no decisions"),
        ("a,b\n1,2\n", "needs the columns participant_id"),
        (CARDS.replace("outcome", "result") + "a,1,80,Red,Red,Red\n", "no column outcome"),
        (CARDS + "a,1,180,Red,Red,Red\n", "row 2: AI_conf must be a number from 0 to 100, not '180'"),
        (CARDS + "a,1,0.8,Red,Red,Red\n", "AI_conf must be in percent"),
        (CARDS + "a,1,80,Red,Blue,Red\n", "final_decision must be Red or Black"),
        (CARDS + ",1,80,Red,Red,Red\n", "participant_id is empty"),
        (HAIID + "a,ai,nan,1,1\n", "advice must be a number"),
        (HAIID + "a,ai,0.5,1,1\n", "at least 10 participants, not 1"),
        (HAIID + "".join(f"{n},ai,0.5,1,1\n" for n in range(20)), "nearly always, or nearly never, accepted"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_nothing_is_written(tmp_path, text, message):
    (tmp_path / "study.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fit_people(tmp_path / "study.csv", "--home", tmp_path / "home")
    assert not (tmp_path / "home").exists()


def test_layouts_are_not_mixed(tmp_path):
    (tmp_path / "a.csv").write_text(CARDS + "a,1,80,Red,Red,Red\n")
    (tmp_path / "b.csv").write_text(HAIID + "a,ai,0.5,1,1\n")
    with pytest.raises(InputError, match="mixes both layouts"):
        read_study(tmp_path)


def test_out_never_replaces_the_study_or_competes_with_home(tmp_path):
    study = tmp_path / "study.json"
    with pytest.raises(InputError, match="the study itself"):
        fit_people(study, "--out", study)
    with pytest.raises(InputError, match="not both"):
        fit_people(study, "--out", tmp_path / "out.json", "--home", tmp_path)


def test_folds_share_no_person(tmp_path):
    rounds = Rounds.of(read_study(write_haiid(tmp_path / "study.csv", plain)))
    assert (sum(rounds.folds()) == 1).all()
    assert not any({*rounds.people[held]} & {*rounds.people[~held]} for held in rounds.folds())


def test_the_command_recovers_a_known_curve_into_the_home(tmp_path):
    report = json.loads(
        fit_people(write_haiid(tmp_path / "study.csv", plain), "--home", tmp_path / "h", "--json")
    )
    model = home_model(tmp_path / "h")
    assert (report["people"], report["decisions"]) == (40, 1280)
    assert "HAIID" in model.credit and (model.curve.lowest, model.curve.highest) == (0.55, 0.95)
    for shown, agrees in (0.6, False), (0.9, False), (0.75, True):
        truth = 1 / (1 + np.exp(-plain(shown, agrees, None)))
        assert model.acceptance(shown, agrees) == pytest.approx(truth, abs=0.06)
    losses = {name: showing["loss"] for name, showing in report["showings"].items()}
    assert losses["unbounded"] <= losses["bounded"] <= losses["cf itself"]


def test_the_network_is_chosen_where_it_is_better(tmp_path):
    def crossed(shown, agrees, programmer):
        return 2.5 if agrees == programmer else -2.5

    found = fit(read_study(write_haiid(tmp_path / "study.csv", crossed)))
    model = PersonModel.from_json(found.model.to_json())
    assert found.chosen == NETWORK
    assert model.acceptance(0.7, True, {"programming_experience": True}) > 0.8
    assert model.acceptance(0.7, True, {"programming_experience": False}) < 0.3


def test_the_shipped_file_is_what_the_command_writes(public_data, tmp_path):
    printed = fit_people(public_data / "people", "--out", tmp_path / "person.json")
    assert "16,872 decisions of 703 people" in printed
    assert (tmp_path / "person.json").read_bytes() == SHIPPED.read_bytes()
