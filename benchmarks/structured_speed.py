"""What records, tags, tool calls and checks cost in time through each door, beside a `number` question.

    python benchmarks/structured_speed.py DATA

The requests are those of `benchmarks/fields.py`. A scripted model replies at once and rightly, so the times
are Handraise's own: processor time, with embedding and learning, in a home that has answered the file.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fields import read

from handraise import Columns, Reply, Team

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fake_openai import FakeOpenAI, calling, tool_call
from serving import serving

SINGLES = 30


def jobs(data):
    """Each one's rows and its team's options."""
    weather, tagged = read(data, "weather", slice(None)), read(data, "banking-tags", slice(None))
    schema = json.loads((data / "fields/weather.schema.json").read_text())
    tools = [{"type": "function", "function": {"name": "forecast", "parameters": schema}}]
    numbers = [{"question": row["question"], "expert": str(len(row["question"]))} for row in weather]
    calls = [
        {
            "question": row["question"],
            "tools": tools,
            "expert": {"name": "forecast", "arguments": row["expert"]},
        }
        for row in weather
    ]
    return {
        "number": (numbers, {"kind": "number"}),
        "json": (weather, {"schema": schema}),
        "tags": (
            tagged,
            {"kind": "tags", "labels": sorted({tag for row in tagged for tag in row["expert"]})},
        ),
        "tool call": (calls, {}),
        "check": ([row | {"draft": row["expert"]} for row in numbers], {"kind": "number"}),
    }


class Knowing:
    """The model and the reviewer."""

    name, automatic = "knowing", True

    def __init__(self, rows):
        self.answers = {row["question"]: row["expert"] for row in rows}

    async def reply(self, request):
        answer = self.answers[request.question.text]
        if request.tools:
            return Reply("", tool_calls=(tool_call(answer["name"], **answer["arguments"]),))
        return Reply(answer if isinstance(answer, str) else json.dumps(answer))

    async def answer(self, ticket):
        return self.answers[ticket.question.text]


def seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def median_ms(work, rows):
    asked = [{name: row[name] for name in row.keys() & {"question", "tools", "draft"}} for row in rows]
    return (
        f"{1000 * statistics.median(seconds(lambda fields=fields: work(fields)) for fields in asked):.0f} ms"
    )


def by_command(folder, rows, options, knowing):
    """Processor seconds of `handraise run`, whose model is behind an HTTP server."""

    def provider(call):
        asked = call.body["messages"][-1]["content"]
        answer = knowing.answers.get(asked) or knowing.answers.get(asked.split("\n\n")[0], "OK")
        if call.tools:
            return calling(tool_call(answer["name"], **answer["arguments"]))
        return answer if isinstance(answer, str) else json.dumps(answer)

    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "schema").write_text(json.dumps(options.get("schema")))
    (folder / "labels").write_text("\n".join(options.get("labels", ())))
    flags = [f"--{name}={value if name == 'kind' else name}" for name, value in options.items()]
    flags += ["--draft-column=draft"] * ("draft" in rows[0])
    with FakeOpenAI(provider) as fake:
        line = ["run", "rows.jsonl", "--expert=stored", f"--model=openai:fake@{fake.url}", *flags]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, "-m", "handraise", *line], cwd=folder, check=True, capture_output=True
        )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def measure(name, rows, size, options):
    knowing, columns = Knowing(rows), Columns(draft="draft" if name == "check" else None)
    with (
        tempfile.TemporaryDirectory() as folder,
        Team(knowing, expert=knowing, home=folder, **options) as team,
    ):
        whole = seconds(lambda: team.run(rows[:size], columns=columns))
        in_python = median_ms(lambda fields: team.ask(**fields), rows[-SINGLES:])
        with serving(team) as served:
            client, route = served.client(), "/api/checks" if name == "check" else "/api/questions"

            def post(fields):
                client.post(route, json=fields | {"wait": 30}).raise_for_status()

            over_http = median_ms(post, rows[-2 * SINGLES : -SINGLES])
        command = by_command(Path(folder), rows[:size], options, knowing)
    print(f"| {name} | {size:,} | {whole:.1f} s | {command:.1f} s | {in_python} | {over_http} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    print(
        "| kind | rows | `team.run` | `handraise run` | one, in Python | one, by REST |\n"
        + "| --- " * 6
        + "|"
    )
    for name, (rows, options) in jobs(parser.parse_args().data).items():
        for size in (190, 1900):
            measure(name, rows, size, options)
