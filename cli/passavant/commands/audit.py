"""`passavant audit`: verify, read and export the logs, whether or not a gateway is running."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passavant.home import Home
from passavant_protocol.errors import PassavantError

if TYPE_CHECKING:
    from passavant_audit.holdings import Holding
    from passavant_audit.sources import Pin
    from passavant_audit.verify import Report

app = typer.Typer()
group = typer.Typer(help="Verify, read and export the audit logs.", no_args_is_help=True)
app.add_typer(group, name="audit")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Format(StrEnum):
    JSONL = "jsonl"
    LOG = "log"


@contextmanager
def home_logs(home: Home, pins: Sequence["Pin"] = ()) -> Iterator[list["Holding"]]:
    """Every log of the home and its registry."""
    from passavant.settings import from_env
    from passavant_audit.holdings import in_home, recorded_openings
    from passavant_registry.audit_sources import audit_sources
    from passavant_registry.settings import RegistrySettings

    settings = from_env(RegistrySettings)
    # Openings come first: a log that opens during the second reading must not look missing.
    with audit_sources(home.registry, settings) as (stored, _):
        openings = list(recorded_openings(stored))
    with audit_sources(home.registry, settings) as (stored, seen):
        yield in_home(home.logs, stored, [*pins, *seen, *openings])


@group.command()
def verify(
    folder: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="An exported folder, in place of the home's logs."),
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VKEY", help="A log's key, got separately. The registry's vouches for all logs."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check every log against its signed checkpoints. Exit 1 if any fails."""
    from passavant_audit import verify as checks
    from passavant_audit.checkpoints import Verifier
    from passavant_audit.holdings import in_export
    from passavant_audit.sources import Pin

    try:
        pins = [Pin(each.name, each.vkey, held_by="--key") for each in map(Verifier.parse, key or ())]
    except PassavantError as error:
        raise typer.BadParameter(str(error), param_hint="--key") from None
    if folder:
        reports = checks.verify_all(in_export(folder, pins), only_pinned=bool(pins))
    else:
        with home_logs(Home.locate(), pins) as holdings:
            reports = checks.verify_all(holdings)
    if not reports:
        raise PassavantError(f"there is no audit log in {folder or Home.locate().root}, so nothing is proved")
    sound = not any(report.problem for report in reports)
    if as_json:
        print(json.dumps({"ok": sound, "logs": [asdict(report) for report in reports]}, indent=2))
    else:
        print(*map(_describe, reports), sep="\n")
    raise typer.Exit(0 if sound else 1)


@group.command()
def show(
    task: Annotated[str, typer.Argument(help="A task, context or trace id, or an entry as LOG:INDEX.")],
    as_json: AsJson = False,
) -> None:
    """Show a task's calls, each with its outcome. Exit 1 if there is none."""
    import msgspec

    from passavant_audit.digests import digest, digest_key
    from passavant_audit.holdings import readable
    from passavant_audit.search import find
    from passavant_audit.story import tell

    home = Home.locate()
    with home_logs(home) as holdings:
        matches = find(readable(holdings), task, digest(digest_key(home.logs), task))
    if as_json:
        print(json.dumps(msgspec.to_builtins(matches), indent=2))
    elif matches:
        print(*map(tell, matches), sep="\n\n")
    if not matches:
        raise PassavantError("no entry has that task id, context id, trace id or reference")


@group.command()
def export(
    form: Annotated[
        Format,
        typer.Option("--format", help="jsonl: a record a line. log: a verifiable folder for each log."),
    ] = Format.JSONL,
    out: Annotated[Path | None, typer.Option(help="A file for jsonl, a new folder for log.")] = None,
) -> None:
    """Write out every entry, once."""
    from passavant_audit.export import export_jsonl
    from passavant_audit.holdings import readable

    home = Home.locate()
    if out and any(out.resolve().is_relative_to(own.resolve()) for own in (home.logs, home.registry)):
        raise typer.BadParameter("that would write among the logs themselves", param_hint="--out")
    if form is Format.LOG:
        if out is None:
            raise typer.BadParameter("--format log needs a folder", param_hint="--out")
        _export_folders(home, out)
        return
    with home_logs(home) as holdings, out.open("wb") if out else nullcontext(sys.stdout.buffer) as file:
        export_jsonl(readable(holdings), file)


def _export_folders(home: Home, out: Path) -> None:
    from passavant_audit.export import export_logs
    from passavant_audit.holdings import as_exported, readable
    from passavant_audit.slots import settle
    from passavant_audit.verify import verify_all

    settle(home.logs)
    with home_logs(home) as holdings:
        left_out = export_logs(readable(holdings), out)
    reports = verify_all(as_exported(holdings, out))
    for report in reports:
        print(_describe(report))
    for name, count in left_out.items():
        print(f"{name}: left out {_entries(count)} that no checkpoint covers yet", file=sys.stderr)
    if any(report.problem for report in reports):
        raise PassavantError(f"the logs were written to {out} as they are, but do not all verify")


def _describe(report: "Report") -> str:
    from passavant_audit.story import printable

    if report.problem:
        return printable(f"FAILED  {report.log}: {report.problem.text}")
    line = f"ok      {report.log}: {_entries(report.verified)} verified"
    if report.uncovered:
        line += f"; no checkpoint covers the newest {_entries(report.uncovered)} yet"
    if not report.pinned:
        line += "; its key was taken from the log itself (pin it with --key)"
    return printable(line)


def _entries(count: int) -> str:
    return f"{count} {'entry' if count == 1 else 'entries'}"
