"""Asking one question, or uploading a file of them."""

import asyncio
import re
import uuid
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from handraise.errors import InputError
from handraise.questions.types import Columns, digest
from handraise.run.queue.uploads import MAX_ROWS
from handraise.server.access import Admin, Application, Caller, TheService
from handraise.server.reports import own
from handraise.server.rest import owner
from handraise.server.templating import page
from handraise.server.uploads import FORMATS, Upload, Uploads

router = APIRouter(prefix="/ask", include_in_schema=False)
Text = Annotated[str, Form()]
ROWS_SHOWN = 50
QUICK_SECONDS = 0.05
"""An answer that comes within this is on the first page shown."""
_OPTIONS_AS_FIELDS = {
    "choose one with --question-column": "name it under Question columns below",
    "`--id-column none`": "write none there",
    r"another --(\w+)-column": r"another \1 column below",
    r"--(question|id|gold)-column": r"the \1 column",
}


def _uploader(caller: Caller) -> str | None:
    """An admin sees every upload, to be able to forget it."""
    return None if caller.may("admin") else caller.name


def _upload(request: Request, id: str, caller: Application) -> Upload:
    uploads: Uploads = request.app.state.uploads
    return uploads.get(id, _uploader(caller))


TheUpload = Annotated[Upload, Depends(_upload)]


@router.get("")
def form(request: Request, service: TheService, caller: Application) -> Response:
    return _form(request, service, caller)


def _form(request: Request, service: TheService, caller: Caller, **refused: object) -> Response:
    return page(
        request,
        "ask.html",
        status_code=400 if refused else 200,
        refused=refused,
        once=uuid.uuid4().hex,
        has_model=service.team.has_model,
        uploads=request.app.state.uploads.latest(_uploader(caller)),
        questions=own.latest_questions(service.home.database, owner(caller)),
        usual=request.app.state.uploads.usual_columns(caller.name),
        max_rows=MAX_ROWS,
        max_bytes=service.settings.max_upload,
    )


@router.post("")
async def ask(
    request: Request,
    service: TheService,
    caller: Application,
    question: Text = "",
    context: Text = "",
    choices: Text = "",
    hint: Text = "",
    once: Text = "",
) -> Response:
    """`once` is new with each form, so that a second click asks nothing twice."""
    typed = {"question": question, "context": context, "choices": choices, "hint": hint}
    fields = {name: text.replace("\r\n", "\n") for name, text in typed.items()}

    def submit() -> str:
        return service.submit(
            fields["question"],
            caller=owner(caller),
            one_party=caller.one_party,
            idempotency_key=digest(once, typed) if once else None,
            context=fields["context"],
            choices=[line.strip() for line in choices.splitlines() if line.strip()],
            hint=fields["hint"],
        )

    try:
        id = await asyncio.to_thread(submit)
    except InputError as error:
        return await asyncio.to_thread(_form, request, service, caller, asking=str(error), **typed)
    await service.wait(id, 0, team=QUICK_SECONDS)
    return RedirectResponse(f"/ask/{id}", 303)


@router.post("/uploads")
def upload(
    request: Request,
    service: TheService,
    caller: Application,
    file: UploadFile,
    question_column: Annotated[list[str] | None, Form()] = None,
    id_column: Text = "",
    gold_column: Text = "",
) -> Response:
    """`question_column` may come several times, and each may hold several lines."""
    typed = "\n".join(question_column or ())
    asked = tuple(filter(None, map(str.strip, typed.splitlines())))
    columns = Columns(id_column.strip() or None, asked, gold_column.strip() or None)
    try:
        id = request.app.state.uploads.add(caller.name, owner(caller), file.filename, file.file, columns)
    except InputError as error:
        named = {"question_column": typed, "id_column": id_column, "gold_column": gold_column}
        return _form(request, service, caller, uploading=_in_the_forms_words(str(error)), **named)
    return RedirectResponse(f"/ask/uploads/{id}", 303)


def _in_the_forms_words(message: str) -> str:
    """The reader names the command's options, and here those are fields."""
    for option, field in _OPTIONS_AS_FIELDS.items():
        message = re.sub(option, field, message)
    return message


@router.get("/uploads/{id}")
def show_upload(
    request: Request,
    caller: Application,
    upload: TheUpload,
    start: Annotated[int, Query(ge=0, le=MAX_ROWS)] = 0,
) -> Response:
    uploads: Uploads = request.app.state.uploads
    shown: dict[str, Any] = {
        "rows": uploads.results(upload, start, ROWS_SHOWN + 1),
        "start": start,
        "size": ROWS_SHOWN,
        "contents": uploads.contents(upload) if caller.may("admin") else None,
    }
    return page(request, "upload.html", upload=upload, run=uploads.outlook(upload), formats=FORMATS, **shown)


@router.get("/uploads/{id}/results.{format}")
def download(request: Request, upload: TheUpload, format: str) -> Response:
    content = request.app.state.uploads.export(upload, format)
    name = quote(upload.download_name(format))
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.post("/uploads/{id}/run")
def run_again(request: Request, upload: TheUpload) -> Response:
    request.app.state.uploads.run_again(upload)
    return RedirectResponse(f"/ask/uploads/{upload.id}", 303)


@router.post("/uploads/{id}/forget")
def forget(request: Request, _: Admin, upload: TheUpload) -> Response:
    request.app.state.uploads.forget(upload)
    return RedirectResponse("/ask", 303)


@router.get("/{id}")
def show_answer(request: Request, service: TheService, caller: Application, id: str) -> Response:
    question = own.question(service.home.database, id, owner(caller))
    return page(request, "answer.html", question=question, result=service.result(id, caller=owner(caller)))
