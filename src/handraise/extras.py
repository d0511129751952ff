"""What to say when an optional dependency is missing."""

import json
import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from handraise.errors import UnavailableError

MODULES = {
    "bedrock": ("botocore",),
    "local": ("torch", "transformers", "peft", "accelerate", "llguidance"),
    "mcp": ("mcp",),
    "notify": ("apprise",),
    "postgres": ("psycopg",),
    "ray": ("ray",),
}


def require(extra: str, what: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise missing(extra, what)


def missing(extra: str, what: str) -> UnavailableError:
    return UnavailableError(f"{what} needs the {extra} extra. Run: {install_command(extra)}")


def install_command(extra: str) -> str:
    """It adds the extra to this environment, from wherever Handraise came.

    It never asks an index for `handraise`: we are on none, so that name may be a stranger's.
    """
    from importlib.metadata import distributions
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    if not (installed := next(iter(distributions(name="handraise")), None)):
        return f'pip install ".[{extra}]" in a clone of Handraise'
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url, vcs = origin.get("url", ""), origin.get("vcs_info")
    path = Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None
    if not url or (path and not path.exists()):  # its source is gone, so name what the extra holds
        marked = (re.fullmatch(rf"(.+?) *; extra == .{extra}.", each) for each in installed.requires or ())
        wanted = [each[1] for each in marked if each]
    elif vcs:
        url = url.replace("file:///", "file://localhost/")  # pip 23 wants a host after `git+file:`
        wanted = [f"handraise[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif path:
        wanted = ["--editable"] * origin.get("dir_info", {}).get("editable", False) + [f"{path}[{extra}]"]
    else:
        wanted = [f"handraise[{extra}] @ {url}"]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
