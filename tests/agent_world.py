"""A small shop's tools, and the messages that call them."""

import json

from scripted import Scripted

from handraise import Reply


def tool(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": [*properties]}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [
    tool("get_order", order={"type": "integer"}),
    tool("refund", order={"type": "integer"}, amount={"type": "number"}),
    tool("drop_database"),
]


def call(name, id="call_1", **arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def calling(*calls, text=""):
    return Reply(text, 10, 5, tool_calls=calls)


def said(text):
    return [{"role": "system", "content": "You work for a shop."}, {"role": "user", "content": text}]


def obedient():
    """Calls the tool that the last message begins with, for the order that it ends with."""

    def script(request, n):
        name, *_, order = request.messages[-1]["content"].split()
        arguments = {"get_order": {"order": int(order)}, "refund": {"order": int(order), "amount": 5}}
        return calling(call(name, **arguments.get(name, {})))

    return Scripted(script)


def approving(ticket):
    return ticket.drafts[0].text


def arguments_of(message):
    return [json.loads(each["function"]["arguments"]) for each in message["tool_calls"]]
