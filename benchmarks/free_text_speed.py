"""What approved answers and documents cost in time, beside the label student on the same messages.

    python benchmarks/free_text_speed.py DATA

The messages are Banking77's (Casanueva et al. 2020, CC BY 4.0). The rest is model-written.
Times are the process's processor time, with no model, and include embedding each new question.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from free_text import read, serving

from handraise import Team

QUESTIONS = 60


def seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def median_ms(work, texts):
    return f"{1000 * statistics.median(seconds(lambda text=text: work(text)) for text in texts):.0f} ms"


def write_articles(folder, replies, copies):
    folder.mkdir()
    for copy in range(copies):
        for number, reply in enumerate(replies):
            (folder / f"{copy}-{number}.md").write_text(f"# Region {copy}\n\n{reply}\n")
    return folder


def measure(name, rows, asked, **options):
    with tempfile.TemporaryDirectory() as home, Team("none", home=home, audit_rate=0, **options) as team:
        trained = seconds(lambda: team.train(rows))
        in_python = median_ms(team.ask, asked[:QUESTIONS])
        with serving(team, wait=0) as served:
            client = served.client()

            def chat(text):
                body = {"model": "handraise", "messages": [{"role": "user", "content": text}]}
                client.post("/v1/chat/completions", json=body).raise_for_status()

            over_http = median_ms(chat, asked[QUESTIONS:])
            search = median_ms(lambda text: client.get("/answers", params={"search": text}), asked[:20])
        flags = [f"--knowledge={options['knowledge']}"] if "knowledge" in options else []
        began = time.monotonic()
        command = [sys.executable, "-m", "handraise", "ask", "Where is my card?", "--home", home, *flags]
        subprocess.run(command, check=True, capture_output=True)
        once = time.monotonic() - began
    print(
        f"| {name} | {len(rows):,} | {trained:.1f} s | {in_python} | {over_http} | {once:.1f} s | {search} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    replies = tomllib.loads(Path(__file__).with_name("bank_replies.toml").read_text("utf-8"))
    past = read(data / "streams/banking77-train.csv")
    asked = [text for text, _ in read(data / "streams/banking77-test.csv")[: 2 * QUESTIONS]]
    print(
        "| answers | past tickets | `train` | Python | `/v1` | command, wall | search page |\n"
        + "| --- " * 7
        + "|"
    )
    for size in (500, 5000):
        free_text = [{"question": text, "expert": replies[topic]} for text, topic in past[:size]]
        measure("labels", [{"question": t, "expert": topic} for t, topic in past[:size]], asked, kind="label")
        measure("approved", free_text, asked)
        with tempfile.TemporaryDirectory() as folder:
            articles = write_articles(Path(folder, "help"), replies.values(), size // 500)
            measure(f"and {len(replies) * size // 500} articles", free_text, asked, knowledge=articles)


if __name__ == "__main__":
    main()
