"""Write an output folder's report and tables from what it stores. Nothing here trains."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from augaudit import files
from augaudit.audit import Audit
from augaudit.protocol import load_protocol
from augaudit.report import figures, tables
from augaudit.report.figures import Picture, data_uri
from augaudit.report.sheet import sheet


def _samples(audit: Audit) -> list[Picture]:
    reading = (
        "Each row is one training image. Its views should differ in what does not matter to you, and keep what does."
    )
    return [
        Picture(f"Views under {audit.run.protocols[place]['name']}", reading, data_uri("png", sheet(samples)))
        for place, name in audit.run.samples.items()
        if (samples := audit.store.read_samples(name))
    ]


def _pictures(audit: Audit, images: bool) -> list[Picture]:
    arms = audit.arms
    ranking = [figures.ranking(audit)] if audit.gaps else []
    training = [figures.costs(arms), figures.spectrum(audit, arms), figures.growth(arms)] if arms else []
    return [*ranking, *(_samples(audit) if images else []), *training]


def write_report(audit: Audit, images: bool = True) -> None:
    files.write(audit.folder / "results.csv", tables.to_csv(audit.table))
    files.write(audit.folder / "spectrum.csv", tables.to_csv(audit.spectra))
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("report.html.jinja").render(
        audit=audit,
        run=audit.run,
        tables=tables.summary(audit),
        pictures=_pictures(audit, images),
        protocols=[load_protocol(written) for written in audit.run.protocols],
        hardware=sorted({result.hardware for _, result in audit.rows}),
    )
    files.write(audit.report, page)
