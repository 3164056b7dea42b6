"""cellbench doctor, build, guest ... and cache ..."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cellbench.cli.options import AsJson, Quiet, Verbose, print_json
from cellbench.support.errors import BadInput, suggest
from cellbench.support.messages import log
from cellbench.support.terminal import results_console
from cellbench.support.units import format_bytes

guest = typer.Typer(help="Carry a built guest to another machine.", no_args_is_help=True)
cache = typer.Typer(help="Show or clear what was built and downloaded.", no_args_is_help=True)

_STYLES = {"ok": "green", "note": "yellow", "failed": "bold red", "skipped": "dim"}


def doctor(as_json: AsJson = False) -> None:
    """Check this machine, boot one guest, and say how to fix what fails."""
    from cellbench.maintenance.doctor import findings

    found = []
    for finding in findings():
        found.append(finding)
        if not as_json:
            results_console.print(f"{finding.status:8}", style=_STYLES[finding.status], end="")
            results_console.print(f"{finding.check:18}" + finding.text.replace("\n", f"\n{'':26}"))
    if as_json:
        print_json([asdict(finding) for finding in found])
    raise typer.Exit(any(finding.status == "failed" for finding in found))


def build(quiet: Quiet = False, verbose: Verbose = False) -> None:
    """Build the guest and every built-in algorithm, and fetch Mahimahi and its traces.

    Runs do so as needed. If Mahimahi or its traces are unavailable, it warns and goes on.
    """
    from cellbench.guest.choose import default_guest
    from cellbench.maintenance.prebuilt import build_guest, fetch_mahimahi

    fetch_mahimahi()
    build_guest(default_guest())
    log.info(f"The guest is ready: Linux {default_guest().about()['version']}.")


@guest.command("export")
def export_to(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")],
    with_traces: Annotated[
        bool, typer.Option("--with-traces", help="Add the traces that are in the cache.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Write the guest, the built-in algorithms and Mahimahi to one file.

    Example: cellbench guest export guest.zip
    """
    from cellbench.guest.choose import default_guest
    from cellbench.maintenance.prebuilt import export_guest

    export_guest(default_guest(), file, with_traces)
    log.info(f"Wrote {file} ({format_bytes(file.stat().st_size)}).")


@guest.command("import")
def import_from(
    file: Annotated[Path, typer.Argument(help="What `guest export` wrote.")], quiet: Quiet = False
) -> None:
    """Put an exported guest in the cache. It holds programs: take it only from one you trust.

    Example: cellbench guest import guest.zip
    """
    from cellbench.guest.choose import default_guest
    from cellbench.maintenance.prebuilt import import_guest

    import_guest(file)
    about = default_guest().about()
    log.info(f"The guest is ready: Linux {about['version']}, build {about['id']}.")


@cache.command()
def show(as_json: AsJson = False) -> None:
    """Where the cache is, and the size of each part. CELLBENCH_CACHE moves it."""
    from cellbench.maintenance.contents import PARTS
    from cellbench.support.paths import cache_folder

    sizes = {name: part.size_bytes() for name, part in PARTS.items()}
    if as_json:
        print_json({"folder": str(cache_folder()), "size_bytes": sizes})
        return
    results_console.print(str(cache_folder()))
    for name, part in PARTS.items():
        results_console.print(f"{name:10}{format_bytes(sizes[name]):>8}  {part.about}")


@cache.command()
def clear(
    names: Annotated[
        list[str], typer.Argument(metavar="PART...", help='Parts that `show` lists, or "all".')
    ],
    quiet: Quiet = False,
) -> None:
    """Remove parts of the cache. Results are never in it.

    Example: cellbench cache clear modules downloads
    """
    from cellbench.maintenance.contents import PARTS

    for name in names:
        if name not in (known := [*PARTS, "all"]):
            raise BadInput(f'The cache has no part "{name}". {suggest(name, known)}')
    for name in PARTS if "all" in names else names:
        size_bytes = PARTS[name].size_bytes()
        PARTS[name].clear()
        log.info(f"Cleared {name}: {format_bytes(size_bytes)}.")
