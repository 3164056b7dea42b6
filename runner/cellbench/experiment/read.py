"""Reads an experiment from a file and from overrides, and checks each value where it stands."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cellbench.cache import digest
from cellbench.errors import BadInput, at, suggest
from cellbench.experiment.keys import KEYS
from cellbench.places import data_folder

MAX_FILE_BYTES = 1_000_000
TABLES = ("variant", "case", "workload")


@dataclass(frozen=True)
class Given:
    """A key's values, as written and as parsed, and where they came from."""

    written: tuple[Any, ...]
    values: tuple[Any, ...]
    place: str
    folder: Path  # relative paths start here

    @property
    def value(self) -> Any:
        return self.values[0]


Settings = dict[str, Given]


@dataclass(frozen=True)
class Experiment:
    name: str
    cases: dict[str, Settings]  # without named cases, the one case is ""
    variants: dict[str, dict[str, object]]
    folder: Path  # of the file, and so of the variants' sources and the workloads' commands
    workloads: dict[str, dict[str, object]]


def _check(table: Mapping[str, object], place_of: Callable[[str], str], folder: Path) -> Settings:
    settings = {}
    for name, entry in table.items():
        with at(place_of(name)):
            if name not in KEYS:
                raise BadInput(f"there is no such key. {suggest(name, [*KEYS, *TABLES])}")
            written = tuple(entry) if isinstance(entry, list | tuple) else (entry,)
            written = tuple(str(each) if isinstance(each, Path) else each for each in written)
            if not written or (len(written) > 1 and not KEYS[name].takes_list):
                count = "at least" if KEYS[name].takes_list else "exactly"
                raise BadInput(f"give {count} one value.")
            # Two spellings of one value are one point of a sweep.
            unique = {KEYS[name].parse(each): each for each in written}
        settings[name] = Given(tuple(unique.values()), tuple(unique), place_of(name), folder)
    return settings


def _decode(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the experiment {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over 1 MB, so it is no experiment. For a trace, use --traces.")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r\n?", "\n", text)


def _find_file(path: Path) -> Path:
    """A bare name may be one of the experiments that come with cellbench."""
    bundled = data_folder("experiments") / f"{path.name.removesuffix('.toml')}.toml"
    is_bare = path.parent in (Path(), Path("experiments"))
    return bundled if is_bare and not path.is_file() and bundled.is_file() else path


def _places_in(path: Path, text: str, section: str) -> Callable[[str], str]:
    def place_of(name: str) -> str:
        header = re.search(rf"(?m)^\s*\[\s*case\.[\"']?{re.escape(section)}[\"']?\s*\]", text)
        pattern = re.compile(rf"(?m)^[ \t\[]*[\"']?{re.escape(name)}[\"']?\s*[=.\]]")
        found = pattern.search(text, header.end() if header else 0)
        line = f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""
        return f"{path}{line}: {name}"

    return place_of


def _named_tables(table: dict[str, Any], key: str, path: Path) -> dict[str, dict[str, object]]:
    tables = table.pop(key, {})
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise BadInput(f"{path}: each {key} needs a name and a table of its own: [{key}.NAME].")
    return tables


def _read_file(path: Path) -> Experiment:
    text = _decode(path)
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not TOML: {error}.\n"
            'Each line is key = value, with plain quotes around text and quantities: rtt = "40ms".'
        ) from None
    variants, cases, workloads = (_named_tables(table, key, path) for key in TABLES)
    folder = path.parent / str(table.pop("folder", "."))
    shared = _check(table, _places_in(path, text, ""), folder)
    settings = {
        name: shared | _check(case, _places_in(path, text, name), folder)
        for name, case in cases.items()
    }
    return Experiment(path.stem, settings or {"": shared}, variants, folder, workloads)


def read_experiment(
    path: Path | None,
    overrides: Mapping[str, object],
    chosen_cases: Sequence[str] = (),
    place_of: Callable[[str], str] = str,
) -> Experiment:
    """With neither a file nor traces, it is the default experiment. Overrides beat every case."""
    given = _check(overrides, place_of, Path())
    if path or "traces" not in given:
        base = _read_file(_find_file(path) if path else data_folder("experiments") / "default.toml")
    else:
        base = Experiment("run", {"": {}}, {}, Path(), {})
    for name in chosen_cases:
        if not name or name not in base.cases:
            hint = "It has none." if "" in base.cases else suggest(name, base.cases)
            raise BadInput(f'the experiment has no case "{name}". {hint}')

    defaults = {name: key.default for name, key in KEYS.items() if key.default is not None}
    defaults |= {"algorithms": list(base.workloads)} if base.workloads else {}
    cases = {
        name: _check(defaults, str, Path()) | base.cases[name] | given
        for name in chosen_cases or base.cases
    }
    if not all("traces" in settings for settings in cases.values()):
        raise BadInput(f'{path} names no traces. Add a line like: traces = ["high-mobility"]')
    for name, table in base.variants.items():
        if misplaced := sorted(table.keys() & KEYS.keys()):
            raise BadInput(
                f"{path}: variant.{name}: {misplaced[0]} is a key of the experiment, and is not "
                "used here. Move it above the first [table]."
            )
    # Other settings get another folder, so that they never replace a file's own results.
    changes = [(name, each.written) for name, each in sorted(given.items())]
    suffix = f"-{digest(repr((changes, chosen_cases)))[:6]}" if given or chosen_cases else ""
    return replace(base, name=base.name + suffix, cases=cases)
