"""`export`: what was learned, in formats that other tools load."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from handraise.errors import InputError
from handraise.home import Home
from handraise.learning import adapters
from handraise.learning.tasks import known_tasks
from handraise.learning.weights import export_merged
from handraise.questions.chat import chat_of
from handraise.questions.json_values import parse
from handraise.questions.writing import write_records
from handraise.run.prompts import solve_prompt
from handraise.store import versions
from handraise.store.disk_full import writing_to
from handraise.store.scopes import Sources


def export_demonstrations(home: Home, scope: str, out: Path) -> int:
    """One scope's answers as chat JSONL, each with the unaided prompt. Returns their number."""
    chats, library = [], home.learner.librarian.now()
    for task in known_tasks(home.database).values():
        known = home.learner.memory(Sources((scope,)), task).now(home.database.moment())
        for case in filter(None, map(library.as_it_stands, known.solved.values())):
            if case.question.chat:
                if messages := (chat := chat_of(case.question)).messages:
                    chats.append({"messages": [*messages, parse(case.answer)], "tools": chat.tools})
                continue
            prompt = solve_prompt(case.question, known.kind, task.instructions)
            reply = {"role": "assistant", "content": case.reply(known.kind)}
            chats.append({"messages": [*prompt, reply]})
    if not chats:
        raise InputError("there are no experts' answers to export")
    write_records(out, chats)
    return len(chats)


def export_adapter(home: Home, out: Path, merged: bool, version: int | None) -> int:
    """The newest live adapter, or the given version, as a folder that appears whole. Returns the version."""
    with home.database.read() as connection:
        known = [version for version in versions.find(connection) if version.kind == "adapter"]
    found = [each for each in known if (each.status == "live" if version is None else each.id == version)]
    if not found or found[-1].status in ("rejected", "retired"):
        raise InputError(
            "there is no such adapter; make one with `train --weights`, or export answers to a .jsonl"
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists; export into a new or empty folder")
    folder = adapters.folder_of(home.database, found[-1])
    with writing_to(out := out.resolve()):
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".handraise-", dir=out if out.exists() else out.parent) as scratch:
            whole = Path(scratch, "export")
            if merged:
                export_merged(found[-1].report["base_weights"], folder, whole)
            else:
                shutil.copytree(folder, whole)
            if out.exists():  # it may be the working directory or a mount, so it stays
                for file in whole.iterdir():
                    file.rename(out / file.name)
            else:
                whole.rename(out)
    return found[-1].id
