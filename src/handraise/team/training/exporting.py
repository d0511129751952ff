"""`export`: what was learned, in formats that other tools load."""

import json
import shutil
from pathlib import Path

from handraise.episode.prompts import solve_prompt
from handraise.errors import InputError
from handraise.learning.weights import export_merged
from handraise.store import tables, versions
from handraise.team.home import Home
from handraise.team.tasks import known_tasks
from handraise.team.training import adapters


def export_demonstrations(home: Home, scope: str, out: Path) -> int:
    """One scope's answers as chat JSONL, each with the unaided prompt. Returns their number."""
    lines = []
    for task in known_tasks(home.database).values():
        known = home.knowledge(scope, task).now()
        for case in known.solved.values():
            prompt = solve_prompt(case.question, known.kind, task.instructions)
            reply = {"role": "assistant", "content": case.reply(known.kind)}
            lines.append(json.dumps({"messages": [*prompt, reply]}, ensure_ascii=False) + "\n")
    if not lines:
        raise InputError("there are no experts' answers to export")
    out.write_text("".join(lines), encoding="utf-8")
    return len(lines)


def export_adapter(home: Home, out: Path, merged: bool, version: int | None) -> int:
    """The newest live adapter, or the given version. Returns the version."""
    wanted = tables.versions.c.status == "live" if version is None else tables.versions.c.id == version
    with home.database.read() as connection:
        found = versions.find(connection, tables.versions.c.kind == "adapter", wanted)
    if not found or found[-1].status in ("rejected", "retired"):
        raise InputError(
            "there is no such adapter; make one with `train --weights`, or export answers to a .jsonl"
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists; export into a new or empty folder")
    folder = adapters.folder_of(home.database, found[-1])
    if merged:
        export_merged(found[-1].report["base_weights"], folder, out)
    else:
        shutil.copytree(folder, out, dirs_exist_ok=True)
    return found[-1].id
