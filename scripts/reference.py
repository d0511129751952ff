"""Writes docs/reference/ from the code. Run it after changing an option, a route, a name or a limit."""

import ast
import dataclasses
import inspect
import pkgutil
import re
import textwrap
from itertools import pairwise
from pathlib import Path

import typer

import handraise
from handraise.cli import app, options, serve
from handraise.inbox.approved import ApprovedAnswers
from handraise.server import openapi
from handraise.server.api_routes import routes_of
from handraise.server.app import ROUTERS
from handraise.settings.service import ServiceSettings
from handraise.settings.team import Settings
from handraise.team.inbox import Inbox

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by scripts/reference.py. Change the code or that script, and run it. -->"
ADDRESS = "http://127.0.0.1:8000"
CLI = typer.main.get_command(app)
GROUPS = {
    "Home": options.HOME | options.SCOPE,
    "Models": options.MODELS,
    "Task": options.TEAM,
    "Articles": options.SOURCES,
    "Asking": options.ASKING,
    "Training": options.TRAINING,
    "Columns": options.COLUMNS,
    "Service": serve.SERVING | serve.SHADOW,
}
"""The options that stand once, on the page of settings."""
SHARED = {
    parameter.name: parameter
    for command in ("serve", "run")
    for parameter in CLI.commands[command].params
    if any(parameter.name in group for group in GROUPS.values())
}
USUAL = ("--home", "--database", "--json", "--author")
PYTHON = {
    "The team": ["Team", Inbox, ApprovedAnswers, "Service", "Evaluation"],
    "Parts of your own": ["Model", "Request", "Reply", "Expert", "Ticket", "Kind", "Policy", "Plan", "State"],
    "Recipes and summaries": ["Recipe", "Summary", "Forecast"],
}
"""These have a section each. Every other public name has a row in a table."""
TITLES = {Inbox: "team.inbox", ApprovedAnswers: "team.answers"}
METHODS = {
    "Team": "ask check approval run dry_run train status rollback export forget close "
    "advise advise_all advice clarify revise decide",
    "Inbox": "list get search suggest answer skip pass_on review route routes",
    "ApprovedAnswers": "list get add edit approve merge set_end retire keep gaps",
    "Service": "running submit result wait feedback drain",
    "Evaluation": "run",
    "State": "create votes leader margin undrafted",
    "Ticket": "rejection",
}
"""Those that users call. A protocol shows all of its own, and a dataclass none."""


def one_line(text):
    return " ".join((text or "").split())


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def definition(owner):
    return ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]


def class_doc(owner):
    return one_line(ast.get_docstring(definition(owner)))


def field_names(owner):
    names = [each.target.id for each in definition(owner).body if isinstance(each, ast.AnnAssign)]
    return [name for name in names if not name.startswith("_")]


def field_docs(owner):
    """The docstring that follows each field in the class's source."""
    return {
        field.target.id: one_line(after.value.value)
        for field, after in pairwise(definition(owner).body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def option_row(option):
    names = " / ".join([*option.opts, *option.secondary_opts])
    value = option.metavar or "|".join(option.type_descriptor.choices or ())
    default = f" Default: `{option.default}`." if option.default else ""
    return [f"`{names} {value}`" if value else f"`{names}`", one_line((option.help or "") + default)]


def is_shared(option):
    return option.name in SHARED and option_row(option) == option_row(SHARED[option.name])


def shared_options(options):
    """A link for each group that they make up whole or nearly so, and the names of the others."""
    taken, parts = {option.name for option in options if is_shared(option)}, []
    for title, group in GROUPS.items():
        link = f"[{title}](settings.md#{title.lower()})"
        has = [SHARED[name].opts[0] for name in group if name in taken]
        lacks = [SHARED[name].opts[0] for name in group if name not in taken]
        if len(has) > 2 * len(lacks):
            parts.append(f"{link} (but not {code(lacks)})" if lacks else link)
        elif has:
            parts.append(code(has))
    return parts


def command_entry(command, path, explained):
    """Its sentence, and a line for each parameter. One that is `explained` already is only named."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments and each.opts[0] not in USUAL]
    usage = [
        each.metavar if each.required or each.metavar[0] == "[" else f"[{each.metavar}]" for each in arguments
    ]
    rows = [(f"`{re.sub('[][]', '', each.metavar)}`", each.help) for each in arguments if each.help]
    rows = [row for row in rows if row not in explained]
    others = shared_options(options)
    for option in (each for each in options if not is_shared(each)):
        if (row := tuple(option_row(option))) in explained:
            others.append(f"`{option.opts[0]}`")
        else:
            rows.append(row)
    explained.update(rows)
    takes = f" It takes {', '.join(others)}." if others else ""
    sentence = f"`{' '.join(['handraise', *path, *usage])}`: {one_line(command.help)}{takes}"
    return sentence, [f"- {name}: {meaning}" for name, meaning in rows]


def commands_page():
    yield "# Commands"
    yield (
        "Each option is explained where it first occurs, or under [Settings](settings.md). "
        "A command that uses a home takes `--home` and `--database`. Most take `--json`, which prints JSON "
        "for scripts. Those that record a person's work take `--author NAME`, by default your login name. "
        "`handraise COMMAND --help` lists all of a command's options, and `handraise --version` the version."
    )
    explained = set()
    for name, command in CLI.commands.items():
        sentence, lines = command_entry(command, [name], explained)
        for below, subcommand in getattr(command, "commands", {}).items():
            own, its_lines = command_entry(subcommand, [name, below], explained)
            lines += [f"- {own}", *(f"  {line}" for line in its_lines)]
        yield from (f"## {name}", sentence, "\n".join(lines))


def settings_page():
    yield "# Settings"
    yield (
        "Each option here has three more spellings. `--daily-asks 50` is `HANDRAISE_DAILY_ASKS=50` in the "
        "environment, `daily_asks = 50` in `handraise.toml`, and `Team(daily_asks=50)` in Python. "
        "[Setting up](../setup.md#settings) says which one wins. "
        "Those under Service are not arguments of `Team`, except `shadow`. "
        "Those under Columns are only flags, or the fields of `Columns`."
    )
    for title, group in GROUPS.items():
        yield f"## {title}"
        rows = [[*option_row(SHARED[name]), f"`HANDRAISE_{name.upper()}`"] for name in group]
        columns = ["option", "meaning"] + ["variable"] * (group is not options.COLUMNS)
        yield table(columns, [row[: len(columns)] for row in rows])
    yield "## Without a flag"
    yield "Secrets are read from the environment alone. The others may also stand in `handraise.toml`."
    rows = [
        [f"`{name}`", field_docs(owner)[name], str(field.default or ""), f"`HANDRAISE_{name.upper()}`"]
        for owner in (Settings, ServiceSettings)
        for name, field in owner.model_fields.items()
        if name not in SHARED
    ]
    yield table(["setting", "meaning", "default", "variable"], rows)


def call(name, function):
    """A signature without its annotations."""
    signature, parameters = inspect.signature(function), []
    for each in signature.parameters.values():
        default = f"{type(each.default).__name__}()" if dataclasses.is_dataclass(each.default) else None
        if each.name != "self":
            plain = each.replace(annotation=each.empty)
            parameters.append(plain.replace(default=_Source(default)) if default else plain)
    return f"`{name}{inspect.Signature(parameters)}`"


class _Source(str):
    __repr__ = str.__str__


def method_line(owner, name):
    """A method that only passes its options on to its async form is shown with that form's parameters."""
    method, twin = getattr(owner, name), getattr(owner, f"a{name}", None)
    said = one_line(method.__doc__)
    if not inspect.isfunction(method):
        return f"- `{name}`: {said}"
    if twin and f"See `a{name}`." in said:
        method, said = twin, said.replace(f"See `a{name}`.", one_line(twin.__doc__))
    prefix = "async " * inspect.iscoroutinefunction(getattr(owner, name))
    return one_line(f"- {call(prefix + name, method)}{f', or `a{name}`' * bool(twin)}. {said}")


def class_sections(owner):
    yield f"### {TITLES.get(owner, owner.__name__)}"
    is_dataclass, is_protocol = dataclasses.is_dataclass(owner), getattr(owner, "_is_protocol", False)
    intro = [class_doc(owner)]
    docs = {name: said for name, said in field_docs(owner).items() if name[0] != "_"}
    if names := [name for name in field_names(owner) if name not in docs]:
        intro.append(f"It has {code(names)}{', and these:' if docs else '.'}")
    if not (is_dataclass or is_protocol or owner in TITLES):
        intro.insert(0, call(owner.__name__, owner.__init__) + ".")
    own = [name for name, value in vars(owner).items() if inspect.isfunction(value) and name[0] != "_"]
    methods = METHODS.get(owner.__name__, " ".join(own * is_protocol)).split()
    lines = [f"- `{name}`: {said}" for name, said in docs.items()]
    yield one_line(" ".join(intro))
    yield "\n".join(lines + [method_line(owner, name) for name in methods])


def type_line(name, owner):
    fields = f"It has {code(names)}." if (names := field_names(owner)) else ""
    return one_line(f"- `{name}`: {class_doc(owner)} {fields}").removesuffix(":")


def python_page():
    yield "# Python"
    yield (
        "Import these names from `handraise`. `Team` takes every [setting](settings.md) as an argument. The "
        "plain methods also work inside a notebook's running loop. "
        "[Setting up](../setup.md#from-python) has a first example."
    )
    public = {name: getattr(handraise, name) for name in handraise.__all__}
    errors = {name: public.pop(name) for name in [*public] if issubclass(public[name], Exception)}
    sections = {title: [public.pop(each, each) for each in names] for title, names in PYTHON.items()}
    for title, owners in sections.items():
        yield f"## {title}"
        for owner in owners:
            yield from class_sections(owner)
    yield "## Other types"
    yield "[Files](../files.md#results) explains `Result`, and [Advise](../advice.md#the-result) `Advice`."
    yield "\n".join(map(type_line, public, public.values()))
    yield "## Errors"
    yield table(["error", "meaning"], [[f"`{name}`", class_doc(each)] for name, each in errors.items()])


def named_schema(schema):
    """The name of the object that a schema refers to, also within a list or a choice."""
    found = re.search(r"#/components/schemas/([\w-]+)", str(schema))
    return found[1] if found else None


def rest_page():
    api = openapi.describe(ROUTERS)
    schemas, explained = api["components"]["schemas"], set()
    yield "# HTTP routes"
    yield (
        "Send `Authorization: Bearer TOKEN`, with the [role](../serving.md#tokens-and-roles) that the route "
        "names or an admin's. A star marks a required field. A running service shows every route with an "
        "example, its errors and its reply's fields at `/api/docs`, and as OpenAPI at `/api/openapi.json`."
    )
    for tag, routes in routes_of(api).items():
        rows, notes = [], []
        for route in routes:
            operation, body = route.operation, schemas.get(named_schema(route.body.get("schema")), {})
            fields = {} if "/v1/" in route.path else body.get("properties", {})
            query = {each["name"]: each for each in operation.get("parameters", []) if each["in"] == "query"}
            takes = [f"`?{name}`" for name in query]
            takes += [f"`{name}`" + "\\*" * (name in body.get("required", ())) for name in fields]
            role = "any" if len(route.roles) > 2 else route.roles[0] if route.roles else "no token"
            errors = ", ".join(str(status) for status in route.own_replies if status >= 400)
            does = one_line(operation["description"])
            rows.append([f"`{route.method} {route.path}`", role, does, ", ".join(takes), errors])
            for name, field in (query | fields).items():
                shape = field.get("schema", {})
                values = schemas.get(named_schema(shape), shape.get("anyOf", [shape])[0]).get("enum")
                said = one_line(field.get("description", "") + (f" One of {code(values)}." if values else ""))
                if said and (note := f"- `{name}`: {said}") not in explained:
                    explained.add(note)
                    notes.append(note)
        yield f"## {tag[0].upper()}{tag[1:]}"
        yield f"```sh\n{routes[0].curl(next(iter(routes[0].examples)), ADDRESS)}\n```"
        yield table(["route", "role", "what it does", "takes", "errors"], rows)
        yield "\n".join(notes)
    yield "## Errors"
    yield (
        'An error is `{"detail": "its cause"}`. Under `/v1` it has OpenAI\'s shape, and '
        "[424, 425 and 502](../api.md#openai-clients) say how the question stands. A 400 is input that "
        "cannot be used, a 404 an unknown id, and a 409 a clash with an earlier call. "
        "Besides its own, a route may give these:"
    )
    yield table(
        ["status", "cause"], [[str(status), cause] for status, cause in openapi.SHARED_ERRORS.items()]
    )


def limits_page():
    """In the template, `{module:NAME}` stands for that constant of the package."""
    template = (ROOT / "scripts/limits.md").read_text().strip()
    yield re.sub(
        r"\{([\w.]+:\w+)\}", lambda name: f"{pkgutil.resolve_name(f'handraise.{name[1]}'):,}", template
    )


def pages():
    writers = {
        "commands": commands_page,
        "settings": settings_page,
        "python": python_page,
        "rest": rest_page,
        "limits": limits_page,
    }
    return {
        ROOT / f"docs/reference/{name}.md": "\n\n".join(filter(None, [NOTICE, *write()])) + "\n"
        for name, write in writers.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
