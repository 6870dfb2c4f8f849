"""The commands as functions. Their keyword arguments are the command line's options, listed in `settings.py`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from augaudit import files
from augaudit.audits.audit import Audit
from augaudit.audits.compare import Comparison, run_comparison
from augaudit.audits.lab import default_folder, prepare
from augaudit.audits.run import run_protocols
from augaudit.audits.samples import sample_views
from augaudit.audits.sweep import Sweep, run_sweep
from augaudit.audits.winner import Search
from augaudit.data.formats import is_preview
from augaudit.errors import InputError
from augaudit.protocol import ProtocolLike, load_protocol
from augaudit.protocol.spec import Protocol
from augaudit.report.sheet import sheet
from augaudit.settings import CompareSettings, DataSettings, SearchSettings, Settings, SweepSettings
from augaudit.store import Store
from augaudit.trial.devices import Hardware
from augaudit.trial.profiles import fit_profile

AUDITS = {"run": Audit, "sweep": Sweep, "search": Search, "compare": Comparison}


def _load_all(protocols: Sequence[ProtocolLike | Sequence[ProtocolLike]]) -> list[Protocol]:
    """With the errors of all the files at once."""
    loaded, problems = [], []
    for given in protocols or ["simclr"]:
        for source in given if isinstance(given, list | tuple) else [given]:
            try:
                loaded.append(load_protocol(source))  # type: ignore[arg-type]
            except InputError as error:
                problems.append(str(error))
    if problems or not loaded:
        raise InputError("\n".join(problems) or "the list of protocols is empty")
    return loaded


def _variable(source: ProtocolLike) -> Protocol:
    if "callable" in (protocol := load_protocol(source)).foreign:
        raise InputError("a callable has no strengths to vary; write it as a subclass of augaudit.Transform")
    return protocol


def run(*protocols: ProtocolLike | Sequence[ProtocolLike], **options: Any) -> Audit:
    """Audit one protocol, or several side by side, and write the report.

    >>> augaudit.run("simclr", "byol", data="photos/", seeds=3).table
    """
    settings = Settings.check(**options)
    return rebuild_report(run_protocols(_load_all(protocols), settings))


def sweep(protocol: ProtocolLike = "simclr", **options: Any) -> Sweep:
    """Vary one transform's strength at a time, and write a report that says what to change.

    >>> augaudit.sweep("simclr", data="photos/", vary=["jitter", "rotate"]).advice
    """
    settings = SweepSettings.check(**options)
    return cast(Sweep, rebuild_report(run_sweep(_variable(protocol), settings)))


def search(protocol: ProtocolLike = "simclr", **options: Any) -> Search:
    """Look for a better protocol, confirm it on fresh seeds, and write it to best.yaml beside the report.

    >>> augaudit.search("simclr", data="photos/", budget=50).best
    """
    from augaudit.audits.search import run_search  # only a search needs Optuna

    settings = SearchSettings.check(**options)
    return cast(Search, rebuild_report(run_search(_variable(protocol), settings)))


def compare(protocol: ProtocolLike = "simclr", **options: Any) -> Comparison:
    """Train one protocol with several methods for several lengths, and write the report.

    >>> augaudit.compare("simclr", data="photos/", methods=["hfmca", "simclr"]).cells
    """
    settings = CompareSettings.check(**options)
    return cast(Comparison, rebuild_report(run_comparison(load_protocol(protocol), settings)))


def rebuild_report(folder: str | os.PathLike[str], no_images: bool = False) -> Audit:
    """Write an output folder's report and tables anew from its stored results. Needs neither data nor training."""
    from augaudit.report.page import write_report  # seaborn is slow to import, and training should start first

    folder = Path(folder).expanduser()
    audit = AUDITS[Store(folder).read_run().command](folder)
    if not audit.rows:
        raise InputError(f"no trial in {folder} has finished; the command that began it goes on with it")
    write_report(audit, images=not no_images)
    return audit


def preview(protocol: ProtocolLike = "simclr", **options: Any) -> Path:
    """Write a sheet of augmented views, without training. `out` is a folder or a .png file. Returns the file."""
    settings, loaded = DataSettings.check(**options), load_protocol(protocol)
    data, name = prepare(settings, Hardware.here(settings.device))
    size = fit_profile(name, data, settings.size).size
    out = settings.out or default_folder("preview", loaded.name, data.about.title)
    path = out if out.suffix.lower() == ".png" else out / "preview.png"
    if path.exists() and not is_preview(path):
        raise InputError(f"{path} exists and is not a preview; choose another --out")
    files.write(path, sheet(sample_views(loaded, data, size, settings.seed, 8)))
    return path
