"""What an installed Handraise holds, needs, and says when it lacks an extra."""

import ast
import json
import shlex
import sys
import tomllib
from importlib.metadata import PathDistribution, packages_distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from handraise import extras

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    [built] = WheelBuilder(str(ROOT)).build(
        directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"]
    )
    with ZipFile(built) as archive:
        yield archive


def test_the_wheel_holds_the_whole_source_tree(wheel):
    tree = {p.relative_to(SOURCE).as_posix() for p in SOURCE.rglob("*") if p.is_file() and p.suffix != ".pyc"}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == tree
    assert {".html", ".css", ".js", ".json", ".csv"} < {Path(name).suffix for name in tree}


def declared(*groups):
    lists = [PROJECT["optional-dependencies"].get(group, PROJECT["dependencies"]) for group in groups]
    return {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}


def test_what_is_imported_is_what_is_declared():
    modules = set()
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    others = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"handraise"}
    providers = packages_distributions()
    imported = {canonicalize_name(providers[name][0]) for name in others - {"opentelemetry"}}
    imported |= declared("base") & set(map(canonicalize_name, providers["opentelemetry"]))
    imported |= {canonicalize_name(name) for name in providers["arro3"]}  # two packages share that name
    imported |= {"python-multipart", "httptools"}  # with which FastAPI reads forms, and uvicorn requests
    assert imported == declared("base", *extras.MODULES)
    assert all(declared(extra) == set(names) for extra, names in extras.MODULES.items())


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "HERE/my%20clone", "dir_info": {}}, ["HERE/my clone[mcp]"]),
        ({"url": "HERE/my%20clone", "dir_info": {"editable": True}}, ["--editable", "HERE/my clone[mcp]"]),
        (
            {"url": "https://a.example/h.whl", "archive_info": {}},
            ["handraise[mcp] @ https://a.example/h.whl"],
        ),
        (
            {"url": "ssh://git@a.example/h", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            ["handraise[mcp] @ git+ssh://git@a.example/h@c0ffee"],
        ),
        (
            {"url": "HERE/my%20clone", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            ["handraise[mcp] @ git+file://localhostHERE/my%20clone@c0ffee"],
        ),
        ({"url": "HERE/deleted.whl", "archive_info": {}}, PROJECT["optional-dependencies"]["mcp"]),
        ({}, PROJECT["optional-dependencies"]["mcp"]),
    ],
)
def test_a_missing_extra_comes_from_where_handraise_did(origin, wanted, wheel, tmp_path, monkeypatch):
    [metadata] = [name for name in wheel.namelist() if name.endswith("/METADATA")]
    folder = Path(wheel.extract(metadata)).parent
    (folder / "direct_url.json").write_text(json.dumps(origin).replace("HERE", tmp_path.as_uri()))
    Path("my clone").mkdir()
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [PathDistribution(folder)])
    arguments = [each.replace("HERE", str(tmp_path)) for each in wanted]
    assert shlex.split(extras.install_command("mcp")) == [sys.executable, "-m", "pip", "install", *arguments]
