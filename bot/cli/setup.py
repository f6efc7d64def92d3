"""init, check, doctor, package and schema."""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.cli import common
from bot.cli.common import Failure, FlowArgument, JsonOption, explained, load, print_json, run

_CASES = "policy_tests.yaml"
_ROWS_SHOWN = 200


class DoctorPart(StrEnum):
    model = "model"
    mcp = "mcp"
    entra = "entra"
    files = "files"
    store = "store"
    credentials = "credentials"
    auth = "auth"


def _schema() -> str:
    from flows.config.schema import json_schema

    return json.dumps(json_schema(), indent=2) + "\n"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is missing. Nothing in it is overwritten.")],
) -> None:
    """Write a working flow and tools to start from."""
    files = {
        name: (common.EXAMPLES / "starter" / name).read_text(encoding="utf-8")
        for name in ("flow.yaml", "tools.py", _CASES, ".env.example")
    }
    name = re.sub(r"[^\w -]+", "-", folder.resolve().name)[:64].strip() or "support"
    files["flow.yaml"] = files["flow.yaml"].replace("name: starter", f"name: {json.dumps(name, ensure_ascii=False)}", 1)
    files["flow.schema.json"] = _schema()
    if taken := [str(folder / name) for name in files if (folder / name).exists()]:
        raise Failure(f"{', '.join(taken)}: already there, so nothing was written. Pick another folder.")
    if not (folder / ".gitignore").exists():
        files[".gitignore"] = ".env\n.approval-bot/\n*.zip\n"
    with explained():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    print(f"Wrote {', '.join(files)} in {folder}.\nNext, in that folder:\n  approval-bot check .\n  approval-bot dev .")


def check(
    flow: FlowArgument,
    call: Annotated[
        str | None, typer.Option(metavar="NAME", help="Say which rule this call meets. The tool never runs.")
    ] = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="The call's arguments.")] = None,
    requester: Annotated[str | None, typer.Option(metavar="EMAIL", help="Who asks for the call.")] = None,
    facts: Annotated[
        str | None, typer.Option(metavar="JSON", help="The call's facts, in place of the real ones.")
    ] = None,
    totals: Annotated[str | None, typer.Option(metavar="JSON", help="Its totals, in place of the real ones.")] = None,
    sources: Annotated[
        str | None, typer.Option(metavar="JSON", help='Where its values stand, like {"amount": ["document"]}.')
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Validate a flow, and show who approves what."""
    if not call and (args or requester or facts or totals or sources):
        raise Failure("--args, --requester, --facts, --totals and --sources go with --call NAME. Add it.")
    loaded, settings = load(flow)
    if call:
        from bot.cli.explain import CallToExplain, explain, told

        given: list[Any] = [
            None if text is None else common.parse_object(flag, text)
            for flag, text in (("--facts", facts), ("--totals", totals), ("--sources", sources))
        ]
        verdict = run(
            explain(
                loaded,
                settings,
                CallToExplain(call, common.parse_object("--args", args or "{}"), requester or "", *given),
            )
        )
        print_json(verdict) if as_json else print("\n".join(told(verdict)))
        return
    from flows.policy import report

    rules, limits, warnings = report.table(loaded), report.limits(loaded), report.warnings(loaded)
    rows = report.rows(loaded)
    if as_json:
        print_json({"flow": loaded.name, "rules": rules, "limits": limits, "tables": rows, "warnings": warnings})
        return
    print(f"{loaded.path} is valid.\n")
    common.print_rows(report.on_lines(rules), False, "The agent has no actions.")
    for part in filter(None, [limits, rows[:_ROWS_SHOWN]]):
        print()
        common.print_rows(part, False)
    if len(rows) > _ROWS_SHOWN:
        print(f"--json has all {len(rows):,} rows.")
    print("".join(f"\nWarning: {warning}" for warning in warnings))


def run_cases(
    flow: FlowArgument,
    cases: Annotated[
        Path | None, typer.Argument(metavar="[CASES]", help=f"The default is {_CASES} beside the flow.")
    ] = None,
) -> None:
    """Run the policy's tests.

    They need no Redis and no model, and no tool runs. Exit status 1 if any fails.
    """
    from bot.cli.cases import run_cases
    from flows.config.cases import read_cases
    from flows.text import as_written

    loaded, settings = load(flow)
    with explained():
        written = read_cases(path := cases or loaded.path.parent / _CASES)
    results, unreached = run(run_cases(loaded, settings, written))
    for result in results:
        print(as_written(f"FAIL  {result.name} ({path}:{result.line})" if result.problems else f"ok    {result.name}"))
        for line in [*result.problems, *result.why] if result.problems else ():
            print(as_written(f"      {line}"))
    failed = sum(bool(result.problems) for result in results)
    print(f"\n{len(results) - failed} passed, {failed} failed.")
    print("".join(f"No case reached {rule}\n" for rule in unreached), end="")
    raise typer.Exit(bool(failed))


def doctor(
    flow: FlowArgument,
    send_test: Annotated[
        str | None, typer.Option(metavar="EMAIL", help="Also send this person a harmless card.")
    ] = None,
    only: Annotated[DoctorPart | None, typer.Option(help="Check just this. model needs no Teams and no Redis.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check everything that serve needs.

    Redis, the model, the bot's credentials, the MCP servers and the reviewers. Exit status 1 if any fails.
    """
    loaded, settings = load(flow)
    from bot.cli.doctor import examine

    findings = run(examine(loaded, settings, send_test or "", only or ""))
    if as_json:
        print_json([vars(finding) for finding in findings])
    else:
        print("\n".join(map(str, findings)) or "This flow has nothing of that kind to check.")
    raise typer.Exit(any(finding.status == "FAIL" for finding in findings))


def package(
    flow: FlowArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The default is the flow's name and .zip.")
    ] = None,
    developer: Annotated[str | None, typer.Option(help="Your organisation, as Teams shows it.")] = None,
    website: Annotated[
        str, typer.Option(help="An https page for the app's about, privacy and terms links.")
    ] = "https://example.com",
    app_version: Annotated[str, typer.Option(help="Raise it whenever you upload the app again.")] = "1.0.0",
    console: Annotated[str, typer.Option(metavar="URL", help="Add the console as a tab: https://HOST.")] = "",
) -> None:
    """Build the Teams app zip, for the bot in MicrosoftAppId."""
    loaded, settings = load(flow)
    from bot.teams.manifest import AppListing, write_package

    path = output or Path(re.sub(r"[^\w-]+", "-", loaded.name) + ".zip")
    with explained():
        write_package(path, loaded, settings, AppListing(developer or loaded.name, website, app_version, console))
    print(f"Wrote {path}. Upload it in Teams under Apps > Manage your apps, or in the Teams admin center.")


def schema() -> None:
    """Print the JSON Schema of the flow file, for editors."""
    print(_schema(), end="")
