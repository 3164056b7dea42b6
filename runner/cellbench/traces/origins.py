"""Getting the catalog's files: from the cache, a mirror, their authors or Debian."""

import os
from pathlib import Path
from urllib.parse import urljoin

from cellbench.support.debian import unpacked_package
from cellbench.support.downloads import cached, copy_to_cache, download, verified
from cellbench.support.errors import BadInput, Unavailable, suggest
from cellbench.traces import catalog
from cellbench.traces.catalog import File, TraceSet
from cellbench.traces.options import split_options
from cellbench.traces.source import Source

MIRROR_SETTING = "CELLBENCH_MIRROR"
_AUTHORS_HOST = "https://raw.githubusercontent.com"


def locate(trace_set: TraceSet, file: File, keep: bool = False) -> Source:
    """Finds or downloads a file of the catalog.

    A folder mirror is read in in_repository, unless `keep` asks for a copy in the cache.
    """
    name = file.member or file.path
    if package := trace_set.package:
        assert package.sha256
        return Source(name, unpacked_package(package.path, package.sha256) / file.path)
    assert file.sha256
    mirror = os.environ.get(MIRROR_SETTING)
    try:
        if script := trace_set.script:
            return _profile(trace_set, script, file, mirror, keep)
        path = f"{trace_set.repository}/{file.path}"
        return Source(name, _get(mirror or _AUTHORS_HOST, path, file.sha256, keep), file.member)
    except Unavailable as error:
        raise Unavailable(
            f'{error}\nTo get the real set, run "cellbench trace fetch {trace_set.name}" with a '
            f"network, or name a folder or URL that holds it in {MIRROR_SETTING}."
        ) from None


def fetch(name: str) -> int:
    """Puts a set, a group or a recording in the cache, and gives the number of recordings."""
    known = catalog.recordings()
    members = list(known) if name == "all" else catalog.members(name) or [name]
    names = dict.fromkeys(split_options(member)[0] for member in members)
    if not names.keys() <= known.keys():
        choices = {"all", *catalog.sets(), *catalog.group_names()}
        raise BadInput(f'"{name}" is not in the library. {suggest(name, choices)}')
    for trace_set, recording in map(known.__getitem__, names):
        for file in filter(None, (recording.down, recording.up, recording.delay)):
            locate(trace_set, file, keep=True)
    return len(names)


def _profile(
    trace_set: TraceSet, script: File, table: File, mirror: str | None, keep: bool
) -> Source:
    """The script that holds every profile, or else this one's table from beside the mirror."""
    assert script.sha256 and table.sha256
    if path := cached(table.sha256):
        return Source(table.path, path)
    try:
        in_repository = f"{trace_set.repository}/{script.path}"
        return Source(
            script.path, _get(mirror or _AUTHORS_HOST, in_repository, script.sha256, keep)
        )
    except Unavailable:
        if not mirror:
            raise
        return Source(table.path, _get(mirror, table.path, table.sha256, keep))


def _get(base: str, path: str, sha256: str, keep: bool) -> Path:
    if base.startswith(("http://", "https://")):
        return download(urljoin(f"{base.rstrip('/')}/", path), sha256)
    file = Path(base.removeprefix("file://")).expanduser() / path
    if file.is_file():
        verified(file, sha256, f"Replace it, or name another mirror in {MIRROR_SETTING}.")
        return copy_to_cache(file, sha256) if keep else file
    if in_cache := cached(sha256):
        return in_cache
    missing = next((part for part in reversed(file.parents) if not part.is_dir()), file)
    raise Unavailable(f"The file is not in the mirror: there is no {missing}.")
