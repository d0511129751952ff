import asyncio
import os
import sys
import threading

from advice_shop import LAPTOPS
from fake_openai import FakeOpenAI
from mcp import Client, StdioServerParameters
from scripted import Scripted, plain_team, saying
from waiting import running

from handraise import Service, Team
from handraise.server.mcp_tools import create_server


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


def test_the_command_asks_and_checks_tickets_over_standard_io():
    async def session(url):
        options = ["--kind", "number", "--policy", "margin", "--encoder", "none", "--audit-rate", "0"]
        arguments = ["-m", "handraise", "mcp", "--model", f"openai:m@{url}", "--wait", "0.1", *options]
        command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with Client(command) as client:
            tools = {tool.name for tool in (await client.list_tools()).tools}
            assert tools == {"ask", "check", "check_ticket", "advise", "clarify", "decide"}
            assert (await call(client, "ask", question="easy", wait=50))["answer"] == "4"
            asked = await call(client, "ask", question="hard")
            while not asked["ticket"]:
                asked = await call(client, "check_ticket", ticket=asked["id"], wait=0.1)
            assert (asked["status"], asked["answer"]) == ("waiting", None)
            Team().inbox.answer(asked["ticket"], "7")
            assert (await call(client, "check_ticket", ticket=asked["ticket"]))["answer"] == "7"
            for tool, given, message in [
                ("ask", {"question": " "}, "the question is missing"),
                ("check_ticket", {"ticket": "0" * 12}, "no question, ticket or advice"),
            ]:
                refused = await client.call_tool(tool, given)
                assert refused.is_error and message in refused.content[0].text

    with FakeOpenAI(lambda sent: str(sent.body["seed"]) if "hard" in sent.prompt else "4") as provider:
        asyncio.run(session(provider.url))


def test_slow_advice_comes_back_with_an_id_instead_of_outliving_the_call():
    free = threading.Event()

    async def slow(request, n):
        await asyncio.to_thread(free.wait, 60)
        return "Yes"

    async def session():
        async with Client(
            create_server(Service(Team(Scripted(slow), encoder="none"), queue="mcp"))
        ) as client:
            first = await call(client, "advise", request="A book for a train", wait=0.05)
            assert (first["status"], first["working"]) == ("waiting", True)
            free.set()
            done = await call(client, "check_ticket", ticket=first["id"], wait=50)
            assert done["model_calls"] and "working" not in done
            assert await call(client, "check_ticket", ticket=done["id"]) == done

    asyncio.run(session())


def test_advice_from_rows_can_be_rejected():
    async def session():
        async with Client(create_server(Service(Team("none", encoder="none"), queue="mcp"))) as client:
            first = await call(
                client, "advise", request="A laptop", require=["price.new <= 700"], catalog=LAPTOPS
            )
            second = await call(client, "decide", id=first["id"], accepted=False)
            assert {first["item"]["name"], second["item"]["name"]} == {"Aero 13", "Brick"}

    asyncio.run(session())


def test_the_person_is_asked_what_they_meant():
    async def session():
        async with Client(create_server(Service(Team("none", encoder="none"), queue="mcp"))) as client:
            asked = await call(client, "advise", request="anything but an Acer", catalog=LAPTOPS[:3])
            assert asked["status"] == "unsure" and "brand is not Acer" in asked["clarify"]["options"]
            assert (await call(client, "clarify", id=asked["id"], answer="brand is not Acer"))[
                "name"
            ] == "Brick"

    asyncio.run(session())


def test_serve_leaves_another_queues_questions_alone():
    id = Service(plain_team(saying(1)), queue="mcp").submit("q")
    with running(plain_team(saying(2))) as service:
        assert asyncio.run(service.wait(service.submit("later"), 60)).answer == "2"
        assert service.result(id).working
