"""A large home learns in a process of its own, and the service only follows."""

import numpy as np
from reviewing import sums
from scripted import plain_team
from waiting import decided, running, until

from handraise.service.working import upkeep
from handraise.service.working.jobs import job_of
from handraise.service.working.study_process import StudyProcess
from handraise.team.running.job import Job

OPTIONS = {"policy": "value", "defer_cost": 0}


def answered(count):
    team = plain_team("recorded", **OPTIONS)
    for number, result in enumerate(team.run(sums(count))):
        if result.ticket:
            team.inbox.answer(result.ticket, str(2 * number))
    return team


def served_job():
    """As another process has it."""
    home = plain_team("recorded", **OPTIONS).home
    return job_of(home, home.database.fact("runs")[-1], "")


def test_a_follower_has_the_fitters_forecasts_without_its_states():
    team, follower = answered(20), served_job()
    before, fitter = follower.snapshot().learned, Job(team.home, follower.terms)
    fitter.snapshot(force=True)
    assert fitter.keep().status == "live"
    team.inbox.answer(before.graded[0].question[:12], "4711")  # a lesson that the version has not seen
    fitted = team.home.learner(fitter.terms.team).now(team.home.kinds, value=True, fit=False)
    for job in (follower, served_job()):
        learned = job.snapshot().learned
        assert learned.model.to_bytes() == fitted.model.to_bytes() != before.model.to_bytes()
        assert np.allclose(learned.held_out.confidence, fitted.held_out.confidence)
        assert learned.held_out.right.tolist() == fitted.held_out.right.tolist()
        assert [(g.name, g.took_right, g.lesson) for g in learned.graded] == [
            (g.name, g.took_right, None) for g in fitted.graded
        ]


def test_the_learning_process_stores_a_version_and_ends_with_the_service(monkeypatch):
    monkeypatch.setattr(upkeep, "LARGE", 5)
    answered(20)
    team = plain_team("recorded", **OPTIONS)
    with running(team) as service:
        until(lambda: team.status()["versions"], 200)
        process = service._upkeep._process._process
        assert decided(service, **sums(21)[-1]).status != "failed"
    assert process.returncode is not None
    assert team.home.learner(served_job().terms.team).fits == 0


def test_the_learning_process_does_not_outlive_a_killed_service():
    study = StudyProcess(plain_team("recorded").home, "", False)
    study.keep_running()
    study._process.stdin.close()  # as the system does
    assert study._process.wait(200) == 0
