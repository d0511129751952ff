"""The applications' REST API: questions, feedback and advice."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Response

from handraise.run.queue.feedback import Receipt
from handraise.run.queue.submissions import Sender
from handraise.server.access import Application, Caller, TheService
from handraise.server.advising import CallerAdvice
from handraise.server.errors import Responses, refuses
from handraise.server.rest_bodies import (
    LONGEST_WAIT,
    AdviceOut,
    AdviceRequest,
    CheckIn,
    ClarificationBody,
    DecisionBody,
    Feedback,
    QuestionIn,
    ResultOut,
    RevisionBody,
)

router = APIRouter(prefix="/api")
IdempotencyKey = Annotated[
    str | None, Header(description="Sent again, it gives the first submission instead of making another.")
]
QuestionId = Annotated[str, Path(description="The `id` of a result, or its `ticket`.")]
AdviceId = Annotated[str, Path(description="The `id` of the advice, or its `ticket`.")]
MISSING = refuses(404, "There is none, or it is another key's.")
REUSED = refuses(409, "The idempotency key was used for another question.")
STORED: Responses = {
    202: {"model": ResultOut, "description": "Stored, and waiting for the team or a person."}
}
SUBMITTED = STORED | REUSED | refuses(400, "The question is empty or too long, or does not suit its kind.")
UNUSABLE = refuses(400, "A constraint or the catalogue cannot be used.") | refuses(502, "The model failed.")


def owner(caller: Caller) -> str:
    """Whose questions a caller's are. An admin's are the home's own, like those of `run` and `ask`."""
    return "" if caller.role == "admin" else caller.name


def reader(caller: Caller) -> str | None:
    """Whose questions a caller may read. An admin may read anyone's."""
    return None if caller.role == "admin" else caller.name


@router.post("/questions", tags=["questions"], response_model=ResultOut, responses=SUBMITTED)
async def submit_question(
    body: QuestionIn,
    caller: Application,
    service: TheService,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> dict[str, Any]:
    """Submit a question. It is on disk before the reply is sent."""
    fields = body.model_dump(by_alias=True, exclude={"wait", "user", "idempotency_key"})
    fields = {name: value for name, value in fields.items() if value is not None or name == "draft"}
    once = body.idempotency_key if idempotency_key is None else idempotency_key
    id = await service.asubmit(fields, Sender(owner(caller), body.user, once, one_party=caller.one_party))
    outcome = await service.wait(id, body.wait, caller=owner(caller), is_poll=False)
    response.status_code = 202 if outcome.status == "waiting" else 200
    response.headers["Location"] = f"/api/questions/{id}"
    return outcome.as_record()


@router.post("/checks", tags=["questions"], response_model=ResultOut, responses=SUBMITTED)
async def check_answer(
    body: CheckIn,
    caller: Application,
    service: TheService,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> dict[str, Any]:
    """Gate an answer that you already have. The result is that answer, or else a person's."""
    return await submit_question(body, caller, service, response, idempotency_key)


@router.get("/questions/{id}", tags=["questions"], response_model=ResultOut, responses=MISSING)
async def get_result(
    id: QuestionId,
    caller: Application,
    service: TheService,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the answer.")] = 0,
) -> dict[str, Any]:
    """A question's result. A reviewer's correction can change it after it is answered."""
    return (await service.wait(id, wait, caller=reader(caller))).as_record()


@router.post(
    "/questions/{id}/feedback",
    tags=["questions"],
    responses=MISSING | refuses(400, "It has no answer yet, or `answer` comes with `correct` true."),
)
def send_feedback(id: QuestionId, body: Feedback, caller: Application, service: TheService) -> Receipt:
    """Say whether an answer was right. A complaint goes to a reviewer, and changes nothing by itself."""
    return service.feedback(id, **body.model_dump(), caller=reader(caller))


@router.post("/advice", tags=["advice"], response_model=AdviceOut, responses=UNUSABLE)
async def advise(body: AdviceRequest, caller: Application, service: TheService) -> dict[str, Any]:
    """Recommend something that meets a person's constraints."""
    return (
        await CallerAdvice(service, owner(caller), caller.one_party).advise(**body.model_dump())
    ).as_record()


@router.get("/advice/{id}", tags=["advice"], response_model=AdviceOut, responses=MISSING)
async def get_advice(id: AdviceId, caller: Application, service: TheService) -> dict[str, Any]:
    """Earlier advice. One that waits takes up the reviewer's answer, if it has come."""
    return (await CallerAdvice(service, owner(caller), caller.one_party).current(id)).as_record()


@router.post(
    "/advice/{id}/clarification",
    tags=["advice"],
    response_model=AdviceOut,
    responses=MISSING | UNUSABLE | refuses(400, "The advice asks nothing, or the answer cannot be read."),
)
async def clarify_advice(
    id: AdviceId, body: ClarificationBody, caller: Application, service: TheService
) -> dict[str, Any]:
    """Answer the question of advice that is `unsure`. The reply is the next advice."""
    return (await CallerAdvice(service, owner(caller)).clarify(id, **body.model_dump())).as_record()


@router.post("/advice/{id}/revision", tags=["advice"], response_model=AdviceOut, responses=MISSING | UNUSABLE)
async def revise_advice(
    id: AdviceId, body: RevisionBody, caller: Application, service: TheService
) -> dict[str, Any]:
    """Advise again, with these constraints in place of all that was read."""
    return (await CallerAdvice(service, owner(caller)).revise(id, **body.model_dump())).as_record()


@router.post(
    "/advice/{id}/decision",
    tags=["advice"],
    response_model=AdviceOut,
    responses=MISSING | UNUSABLE | refuses(400, "It recommends nothing, or was decided the other way."),
)
async def decide_on_advice(
    id: AdviceId, body: DecisionBody, caller: Application, service: TheService
) -> dict[str, Any]:
    """Record the person's decision. The reply is that advice if they accepted it, or else the next."""
    return (
        await CallerAdvice(service, owner(caller), caller.one_party).decide(id, **body.model_dump())
    ).as_record()
