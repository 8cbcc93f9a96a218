"""`fabmark report`: results as one self-contained page."""

import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import results as reader
from ..errors import OutputError, UsageError
from ..output import check_writable, save
from . import anonymity, curves, export, verdicts

MODULES = ("matplotlib", "jinja2")


def check_modules() -> None:
    """For a caller that wants to know before it measures."""
    for name in MODULES:
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise OutputError(f"a report needs matplotlib and Jinja2 ({error}). On Debian or "
                              "Ubuntu: apt-get install python3-matplotlib python3-jinja2"
                              ) from error


def check_targets(targets: Mapping[str, Path | None], sources: Sequence[Path]) -> None:
    taken = {os.path.realpath(name) for path in sources for name in reader.files_in(str(path))}
    for option, path in targets.items():
        if path:
            check_writable(option, str(path))
            if os.path.realpath(path) in taken:
                raise UsageError(f"{option} {str(path)!r}: this command also uses that file")
            taken.add(os.path.realpath(path))


def write(results: list[Path], output: Path | None, title: str | None, anonymous: bool,
          conformance: Sequence[Path] = (), figures: Path | None = None, csv: Path | None = None,
          labelled: Mapping[str, list[Path]] | None = None) -> list[str]:
    """Returns warnings about input that could not be read; the page has them too."""
    check_modules()
    from . import charts, page

    sources = {label: paths for label, paths in {"": results, **(labelled or {})}.items() if paths}
    check_targets({"--output": output, "--csv": csv},
                  [*conformance, *(path for paths in sources.values() for path in paths)])
    data = {label: reader.read(paths) for label, paths in sources.items()}
    checks = [verdicts.read(str(path)) for path in conformance]
    warnings = [warning for each in data.values() for warning in each.warnings]
    title = title or "Fabric performance report"
    if anonymous:
        mask = anonymity.Mask([p for each in data.values() for p in each.processes], checks)
        data = {mask.text(label): mask.results(each) for label, each in data.items()}
        checks, title = mask.value(checks), mask.text(title)

    study = curves.Study(data)
    drawings = charts.plan(study)
    if figures:
        charts.save_all(drawings, figures)
    if csv:
        save(str(csv), export.results_csv(study))
    if output:
        save(str(output), page.render(study, drawings, checks, title, anonymous))
    return warnings
