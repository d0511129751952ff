"""report.html: one file that loads nothing else."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from handraise.evaluation.report import charts, tables

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page(report: Mapping[str, Any]) -> str:
    script = files(__package__).joinpath("failures.js").read_text(encoding="utf-8")
    return _TEMPLATES.get_template("report.html").render(
        report=report,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        main=tables.table(report, tables.MAIN[report["study"]]),
        more=tables.table(report, tables.MORE[report["study"]]),
        skipped=tables.by_reason(report["skipped"]),
        charts=[*charts.charts(report)],
        sweeps=[
            (name.replace("_", "-"), [*charts.sweep_charts(report, name)], tables.sweep_table(variants))
            for name, variants in report["sweeps"].items()
        ],
        causes=Counter(case["cause"] for case in report["failures"]["cases"]),
    )
