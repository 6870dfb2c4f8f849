"""Write an output folder's report and tables from what it stores. Nothing here trains."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from augaudit import files
from augaudit.audits.audit import Audit
from augaudit.protocol.spec import as_yaml
from augaudit.report import compare, diagnosis, run, search, sweep
from augaudit.report.figures import Picture, data_uri
from augaudit.report.sheet import sheet
from augaudit.report.tables import Table, to_csv

# Each command has its own tables, pictures and extra files.
PARTS: dict[str, Any] = {"run": run, "sweep": sweep, "search": search, "compare": compare}


def _samples(audit: Audit) -> list[Picture]:
    reading = (
        "Each row is one training image. Its views should differ in what does not matter to you, and keep what does."
    )
    return [
        Picture(f"Views under {audit.run.protocols[place]['name']}", reading, data_uri("png", sheet(samples)))
        for place, name in audit.run.samples.items()
        if (samples := audit.store.read_samples(name))
    ]


def tables_of(audit: Audit) -> list[Table]:
    return PARTS[audit.run.command].tables(audit)


def write_report(audit: Audit, images: bool = True) -> None:
    part = PARTS[audit.run.command]
    outputs = {"results.csv": to_csv(audit.table), "spectrum.csv": to_csv(audit.spectra), **part.extras(audit)}
    for name, content in outputs.items():
        files.write(audit.folder / name, content)
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("report.html.jinja").render(
        audit=audit,
        run=audit.run,
        tables=tables_of(audit),
        pictures=[*part.pictures(audit, _samples(audit) if images else []), *diagnosis.pictures(audit, images)],
        protocols={each["name"]: as_yaml(each) for each in audit.protocols},
        hardware=sorted({result.hardware for _, result in audit.rows}),
    )
    files.write(audit.report, page)
