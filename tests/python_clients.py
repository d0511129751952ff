"""Small applications on each Python client, with its default retries. `client_world` says what they give."""

import asyncio
import json
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import agents
import openai
import pydantic_ai
from agent_world import TOOLS
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

agents.set_tracing_disabled(True)
MODEL = "handraise"
DESCRIBED = TOOLS[:2]


class Order(BaseModel):
    order: int
    note: str | None


def seen(output, id):
    """`id` is whatever the client keeps of the reply's id."""
    if "waiting" in id:
        return {"waiting": id}
    return {"output": output.model_dump() if isinstance(output, Order) else output}


async def openai_chat(client, job, tools, kept):
    messages = kept.setdefault("messages", [{"role": "user", "content": job.prompt}])
    asked = {"json": {"response_format": Order}, "tools": {"tools": DESCRIBED}}.get(job.task, {})
    while True:
        if job.stream:
            async with client.chat.completions.stream(model=MODEL, messages=messages, **asked) as stream:
                reply = await stream.get_final_completion()
        else:
            send = client.chat.completions.parse if job.task == "json" else client.chat.completions.create
            reply = await send(model=MODEL, messages=messages, **asked)
        messages.append(message := reply.choices[0].message)
        if reply.choices[0].finish_reason != "tool_calls":
            return seen(message.parsed if job.task == "json" else message.content, reply.id)
        for call in message.tool_calls:
            done = tools[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": done})


async def openai_responses(client, job, tools, kept):
    described = [{"type": "function", **tool["function"]} for tool in DESCRIBED]
    asked = {"json": {"text_format": Order}, "tools": {"tools": described}}.get(job.task, {})
    asked = kept.setdefault("asked", asked | {"model": MODEL, "input": job.prompt})
    while True:
        if job.stream:
            async with client.responses.stream(**asked) as stream:
                reply = await stream.get_final_response()
        else:
            reply = await client.responses.parse(**asked)
        if not (calls := [item for item in reply.output if item.type == "function_call"]):
            return seen(reply.output_parsed or reply.output_text, reply.id)
        asked |= {"previous_response_id": reply.id, "input": []}
        for call in calls:
            done = tools[call.name](**json.loads(call.arguments))
            asked["input"].append({"type": "function_call_output", "call_id": call.call_id, "output": done})


async def agents_sdk(model_class, client, job, tools, kept):
    agent = agents.Agent(
        "Shop",
        instructions="Be brief.",
        model=model_class(MODEL, client),
        tools=[*map(agents.function_tool, tools.values())],
        output_type=Order if job.task == "json" else None,
    )
    input, session = [] if kept else job.prompt, kept.setdefault("session", agents.SQLiteSession("one"))
    if job.stream:
        result = agents.Runner.run_streamed(agent, input, session=session)
        async for _ in result.stream_events():
            pass
    else:
        result = await agents.Runner.run(agent, input, session=session)
    message = result.new_items[-1].raw_item
    return seen(result.final_output, result.last_response_id or message.provider_data["response_id"])


async def langchain(use_responses_api, client, job, tools, kept):
    model = ChatOpenAI(
        model=MODEL,
        base_url=job.url,
        api_key=job.key,
        default_headers=job.headers,
        streaming=job.stream,
        use_responses_api=use_responses_api,
        include_response_headers=job.task == "text",
    )
    if job.task == "json":
        return seen(model.with_structured_output(Order).invoke(job.prompt), "")
    if job.task == "tools":
        input, saver = None if kept else {"messages": [job.prompt]}, kept.setdefault("saver", InMemorySaver())
        agent = create_agent(model, [*tools.values()], checkpointer=saver)
        return seen(agent.invoke(input, {"configurable": {"thread_id": "one"}})["messages"][-1].text, "")
    reply = model.invoke(job.prompt)
    if reply.response_metadata["model_name"] == "handraise-waiting":
        return {"waiting": reply.response_metadata["headers"]["handraise-id"]}
    return {"output": reply.text}


async def pydantic_agent(model_class, client, job, tools, kept):
    agent = pydantic_ai.Agent(
        model_class(MODEL, provider=OpenAIProvider(openai_client=client)),
        instructions="Be brief.",
        tools=[*tools.values()],
        output_type=pydantic_ai.NativeOutput(Order) if job.task == "json" else str,
    )

    async def read(_, events):
        async for _ in events:
            pass

    history, handler = kept.get("messages"), read if job.stream else None
    with pydantic_ai.capture_run_messages() as kept["messages"]:
        result = await agent.run(
            None if history else job.prompt, message_history=history, event_stream_handler=handler
        )
    return seen(result.output, result.response.provider_response_id)


APPLICATIONS = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "agents-chat": partial(agents_sdk, agents.OpenAIChatCompletionsModel),
    "agents-responses": partial(agents_sdk, agents.OpenAIResponsesModel),
    "langchain-chat": partial(langchain, False),
    "langchain-responses": partial(langchain, True),
    "pydantic-chat": partial(pydantic_agent, OpenAIChatModel),
    "pydantic-responses": partial(pydantic_agent, OpenAIResponsesModel),
}


@contextmanager
def python_clients():
    """Gives `run(name, job)`."""
    with ExitStack() as stack:
        runner, stopped = stack.enter_context(asyncio.Runner()), {}

        @cache
        def connected(url, key):
            client = openai.AsyncOpenAI(base_url=url, api_key=key)
            stack.callback(lambda: runner.run(client.close()))
            return client

        def run(name, job):
            ran, kept = [], stopped.pop(job.prompt, {})

            def get_order(order: int) -> str:
                """Look an order up."""
                ran.append([order])
                return "lost"

            def refund(order: int, amount: float) -> str:
                """Refund an order."""
                ran.append([order, amount])
                return f"refunded {amount:g}"

            client = connected(job.url, job.key).with_options(default_headers=job.headers)
            tools = {"get_order": get_order, "refund": refund} if job.task == "tools" else {}
            try:
                return runner.run(APPLICATIONS[name](client, job, tools, kept)) | {"ran": ran}
            except (openai.APIError, pydantic_ai.ModelAPIError) as error:
                stopped[job.prompt] = kept
                return {"error": str(error), "status": getattr(error, "status_code", None), "ran": ran}

        yield run
