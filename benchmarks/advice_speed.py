"""Times advice through Python, the command line and HTTP, with peak memory.

    python benchmarks/advice_speed.py [ROWS ...]   # by default 100 and 10,000

The catalogue is synthetic, with a list, a date and units. The model is a script on the loopback interface
that answers at once, so this is the time of all that is not the model. Its readings differ, so it asks.
"""

import random
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from advice_shop import conditions, first_option, judge
from doors import Served
from fake_openai import FakeOpenAI
from measuring import command, timed

from handraise import Team

REQUEST, ANSWER, REASON = "a red one under 4 lbs, with HDMI", "ports has HDMI", "too dear"


def write_catalogue(size):
    dice, lines = random.Random(0), ["name,colour,price (£),weight (kg),ports,ships,about"]
    for number in range(size):
        ports = "; ".join(dice.sample(["HDMI", "USB-C", "Ethernet", "SD"], 2))
        cells = [dice.choice(["red", "grey", "black"]), dice.randint(300, 2000), dice.randint(90, 300) / 100]
        cells += [
            ports,
            f"{dice.randint(1, 28)}/{dice.randint(1, 12)}/2030",
            f"Batch {dice.getrandbits(32):x}",
        ]
        lines.append(",".join(map(str, [f"Model {number}", *cells])))
    Path("laptops.csv").write_text("\n".join(lines), encoding="utf-8")


def reply(call):
    if f"Because: {REASON}" in call.prompt:
        return conditions([(REASON, "price", "<", "")])
    if "response_format" in call.body:
        hdmi = ("with HDMI", "ports", "has no" if "SQL" in str(call.body) else "has", "HDMI")
        return conditions([("red", "colour", "has", "red"), ("under 4 lbs", "weight", "<", "4 lbs"), hdmi])
    return first_option(call.prompt) or judge()(call.prompt)


def through_python(model):
    team, advice = Team(model, home="py"), []
    yield "advise, the first", timed(lambda: advice.append(team.advise(REQUEST, catalog="laptops.csv")))
    yield "clarify", timed(lambda: advice.append(team.clarify(advice[0].id, ANSWER)))
    yield "decide", timed(lambda: advice.append(team.decide(advice[1].id, False, REASON)))
    yield "advise, the next", timed(lambda: advice.append(team.advise(REQUEST, catalog="laptops.csv")))
    assert [each.status for each in advice] == ["unsure", *["recommended"] * 3]


def through_the_command_line(model):
    yield "advise, the first", command("advise", REQUEST, "--catalog", "laptops.csv", "--model", model)
    with Team(model) as team:
        asked = team.advise(REQUEST, catalog="laptops.csv")
        yield "clarify", command("clarify", asked.id, ANSWER, "--model", model)
        given = team.clarify(asked.id, ANSWER)
    yield "decide", command("decide", given.id, "--reject", "--reason", REASON, "--model", model)


def through_http(model):
    with Served("--model", model, "--catalog", "laptops.csv") as server:
        wish = {"request": REQUEST, "user": "ann"}
        yield "advise, the first", server.timed("POST", "/api/advice", json=wish)
        place = f"/api/advice/{server.reply.json()['id']}/clarification"
        yield "clarify", server.timed("POST", place, json={"answer": ANSWER})
        place = f"/api/advice/{server.reply.json()['id']}/decision"
        yield "decide", server.timed("POST", place, json={"accepted": False, "reason": REASON})
        yield "advise, the next", server.timed("POST", "/api/advice", json=wish)


def main():
    for size in map(int, sys.argv[1:] or (100, 10_000)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder), FakeOpenAI(reply) as provider:
            write_catalogue(size)
            table = defaultdict(dict)
            for door in (doors := (through_python, through_the_command_line, through_http)):
                for step, (seconds, memory) in door(f"openai:m@{provider.url}"):
                    table[step][door] = f"{seconds:.2f} s, {memory:.0f} MB"
            print(f"\n{size:,} rows\n| step | Python | command line | HTTP |\n| --- | --- | --- | --- |")
            for step, cells in table.items():
                print("|", " | ".join([step, *(cells.get(door, "–") for door in doors)]), "|", flush=True)


if __name__ == "__main__":
    main()
