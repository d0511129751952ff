"""Training in several processes: one for each GPU, or sharing the CPU.

The job goes to them through pipes, so no user's text is written to disk, and they end when their parent does.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import torch
from accelerate import Accelerator

from handraise.errors import HandraiseError, InputError, UnavailableError
from handraise.learning.weights.trainer import fit
from handraise.learning.weights.types import Progress, TrainingJob
from handraise.models.local.loading import first_line

Event = tuple[str, Any]


def fit_in_workers(job: TrainingJob, progress: Progress) -> int:
    count, gpus = job.recipe.processes, torch.cuda.device_count()
    most, units = (gpus, "GPUs") if gpus else (max(2, os.cpu_count() or 1), "CPU cores")
    if count > most:
        raise InputError(f"{count} training processes need as many {units}, and there are {most}")
    events: SimpleQueue[Event] = SimpleQueue()
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "meeting"
        command = [sys.executable, "-P", "-m", __name__, meeting.as_uri()]
        for rank in range(count):
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment(rank, count)
            )
            relay = threading.Thread(target=_relay, args=(worker, job, events), daemon=True)
            relay.start()
            stack.callback(relay.join)
            stack.callback(worker.kill)
        return _follow(events, count, progress)


def _environment(rank: int, count: int) -> dict[str, str]:
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    settings = {
        **dict.fromkeys(("RANK", "LOCAL_RANK"), rank),
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), count),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback),
        "MASTER_ADDR": "127.0.0.1",
        "OMP_NUM_THREADS": max(1, torch.get_num_threads() // count),
    }
    return os.environ | {name: str(value) for name, value in settings.items()}


def _relay(worker: "subprocess.Popen[bytes]", job: TrainingJob, events: SimpleQueue[Event]) -> None:
    assert worker.stdin and worker.stdout
    with suppress(BrokenPipeError), worker:
        worker.stdin.write(job.to_json().encode() + b"\n")
        worker.stdin.flush()
        for line in worker.stdout:
            if line.startswith(b'["'):  # libraries may print too
                events.put(tuple(json.loads(line)))
    events.put(("exit", worker.wait()))


def _follow(events: SimpleQueue[Event], running: int, progress: Progress) -> int:
    skipped = 0
    while running:
        match events.get():
            case "progress", (done, total):
                progress(done, total)
            case "skipped", count:
                skipped = count
            case "refused", message:
                raise InputError(message)
            case "failed", message:
                raise UnavailableError(message)
            case "exit", 0:
                running -= 1
            case _, status:
                raise UnavailableError(
                    f"A training process ended with status {status}; train again to resume"
                )
    return skipped


def _work(meeting: str) -> None:
    job = TrainingJob.from_json(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    rank, cuda = int(os.environ["RANK"]), torch.cuda.is_available()
    try:
        backend = "nccl" if cuda else "gloo"
        torch.distributed.init_process_group(backend, meeting, world_size=job.recipe.processes, rank=rank)
        skipped = fit(
            job, lambda *steps: None if rank else _tell("progress", steps), Accelerator(cpu=not cuda)
        )
        torch.distributed.destroy_process_group()
    except HandraiseError as error:
        _tell("refused" if isinstance(error, InputError) else "failed", str(error))
    except Exception as error:
        _tell("failed", f"Training failed: {first_line(error)}")
    else:
        _tell("skipped", skipped)


def _tell(*event: object) -> None:
    print(json.dumps(event), flush=True)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent writes no more, so this returns when it is gone
    os._exit(1)


if __name__ == "__main__":
    _work(sys.argv[1])
