"""Reads an experiment from a file and from overrides, and checks each value where it stands."""

import json
import re
import tomllib
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cellbench.declarations.key import Key
from cellbench.experiment.expectation import is_about
from cellbench.experiment.keys import FLOW_KEYS, KEYS, TESTED
from cellbench.experiment.sysctl_keys import EXAMPLE, SYSCTL, SYSCTL_KEYS, flattened, key_of, tidied
from cellbench.support.digest import digest
from cellbench.support.encoding import decoded
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.own_files import Folder
from cellbench.support.paths import data_folder

MAX_FILE_BYTES = 1_000_000
TABLES = ("variant", "case", "workload", "expect", "inputs")
QUICK = "quick"
TUNE, SEARCH = COMMANDS = "tune", "search"  # each has a table of its own


@dataclass(frozen=True)
class Given:
    """A key's values, as written and as parsed, and where they came from."""

    written: tuple[Any, ...]
    values: tuple[Any, ...]
    place: str
    folder: Folder  # relative paths start here
    is_default: bool = False

    def as_default(self, value: object) -> "Given":
        return replace(self, written=(value,), values=(value,), is_default=True)

    @property
    def value(self) -> Any:
        return self.values[0]


Settings = dict[str, Given]


@dataclass(frozen=True)
class Experiment:
    name: str
    cases: dict[str, Settings]  # without named cases, the one case is ""
    variants: dict[str, dict[str, object]]
    folder: Folder  # of the file, and so of the variants' sources and the workloads' commands
    workloads: dict[str, dict[str, object]]
    expectations: dict[str, dict[str, object]]
    is_quick: bool = False
    place_of: Callable[[str], str] = str  # where in the file a key like expect.NAME stands
    is_changed: bool = False  # by overrides or a choice of cases
    file: Path = Path("run")
    is_shell: bool = False  # its one run is to be given a program
    command_keys: Settings = field(default_factory=dict)  # of [tune] or [search], unchecked
    # Traces and algorithms, so that each is read once for all cases and all changed copies of this
    looked_up: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)


def given_as(key: Key, entry: object, place: str, folder: Folder) -> Given:
    written = tuple(entry) if isinstance(entry, list | tuple) else (entry,)
    # Paths and numpy's numbers, as a program may pass them, are kept as TOML would hold them.
    written = tuple(
        each if type(each) in (bool, int, float, dict) else str(each) for each in written
    )
    with at(place):
        if not written or (len(written) > 1 and not key.takes_list):
            raise BadInput(f"give {'at least' if key.takes_list else 'exactly'} one value.")
        # Two spellings of one value are one point of a sweep.
        unique = {key.parse(each): each for each in written}
    return Given(tuple(unique.values()), tuple(unique), place, folder)


def _check_flows(tables: object, place_of: Callable[[str], str], folder: Folder) -> Settings:
    """Checks the flows' tables, and names each key like flow.short.rtt, so that it can be swept."""
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise BadInput(
            f"{place_of('flow')}: each flow needs a name and a table of its own: [flow.NAME]. "
            "For many alike, set `flows`."
        )
    settings = {}
    for flow, table in tables.items():
        if not re.fullmatch(r"[\w+-]+", flow) or flow == "against":
            raise BadInput(
                f'{place_of("flow")}: "{flow}" is not a valid name. Use letters, digits, _ and -.'
            )
        first = given_as(FLOW_KEYS["algorithm"], TESTED, place_of(f"flow.{flow}"), folder)
        settings[f"flow.{flow}.algorithm"] = first.as_default(TESTED)
        for name, entry in table.items():
            place = place_of(f"flow.{flow}.{name}")
            if name not in FLOW_KEYS:
                moved = "Move it above the first [table]." if name in KEYS else None
                raise BadInput(
                    f"{place}: a flow has no such key. {moved or suggest(name, FLOW_KEYS)}"
                )
            settings[f"flow.{flow}.{name}"] = given_as(FLOW_KEYS[name], entry, place, folder)
    return settings


def _check_sysctls(table: object, place_of: Callable[[str], str], folder: Folder) -> Settings:
    if not isinstance(table, dict):
        raise BadInput(f"{place_of(SYSCTL)}: this is a table, [sysctl], of lines like {EXAMPLE}.")
    settings = {}
    for name, entry in flattened(table):
        with at(place := place_of(f"{SYSCTL}.{name}")):
            if name in KEYS:
                raise BadInput("this is a key of the experiment. Move it above the first [table].")
            if (key := key_of(name)) in settings:
                raise BadInput("this is set twice, in two spellings. Remove one.")
        settings[key] = given_as(SYSCTL_KEYS[key], tidied(entry), place, folder)
    return settings


def _check(table: Mapping[str, object], place_of: Callable[[str], str], folder: Folder) -> Settings:
    settings: Settings = {}
    for name, entry in table.items():
        if name == "flow":
            settings |= _check_flows(entry, place_of, folder)
        elif name == SYSCTL:
            settings |= _check_sysctls(entry, place_of, folder)
        elif name in KEYS:
            settings[name] = given_as(KEYS[name], entry, place_of(name), folder)
        else:
            hint = suggest(name, [*KEYS, *TABLES, "flow", SYSCTL, QUICK, *COMMANDS])
            hint = "It belongs in [sysctl]." if re.match(r"net\b|tcp_", name) else hint
            hint = (
                "It belongs in a [flow.NAME]." if name in FLOW_KEYS.keys() - {"algorithm"} else hint
            )
            raise BadInput(f"{place_of(name)}: there is no such key. {hint}")
    return settings


def _layered(*layers: Settings) -> Settings:
    """Merges layers of settings. Later ones win, but not with a mere default."""
    settings: Settings = {}
    for layer in layers:
        settings |= {
            k: each for k, each in layer.items() if k not in settings or not each.is_default
        }
    return settings


def _decode(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the experiment {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over 1 MB, so it is no experiment. For a trace, use --traces.")
    return decoded(data)


def _parse(text: str) -> dict[str, Any]:
    """Parses TOML, trying again without what a web page or a word processor adds to it."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    plain = text.translate(str.maketrans("\u00a0\u201c\u201d", ' ""'))
    return tomllib.loads(re.sub(r"(?m)^```\w*$", "", plain))


def _find_file(path: Path) -> Path:
    """Finds the file, or an experiment that comes with cellbench, like `default` or `papers/y7`."""
    name = path.relative_to("experiments") if path.is_relative_to("experiments") else path
    bundled = data_folder("experiments") / f"{str(name).removesuffix('.toml')}.toml"
    return bundled if not path.is_file() and bundled.is_file() else path


def _locator(path: Path, text: str, *tables: str) -> Callable[[str], str]:
    """Returns a function that gives the file and the line on which a key stands.

    It finds each part of the key's full name in turn, in a header, a dotted key or a plain one.
    """

    def place_of(name: str) -> str:
        position = 0
        for part in (*tables, *name.split(".")):
            pattern = re.compile(
                rf"(?m)(?:^|[.{{,])[ \t\[]*[\"']?{re.escape(part)}(?=[\"']?\s*[=.\]])"
            )
            if not (found := pattern.search(text, position)):
                return f"{path}: {name}"
            position = found.end()
        return f"{path}, line {text.count(chr(10), 0, position) + 1}: {name}"

    return place_of


def _named_tables(table: dict[str, Any], key: str, path: Path) -> dict[str, dict[str, object]]:
    tables = table.pop(key, {})
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise BadInput(f"{path}: each {key} needs a name and a table of its own: [{key}.NAME].")
    return tables


def _layers(
    table: dict[str, Any], path: Path, text: str, folder: Folder, *names: str
) -> tuple[Settings, Settings | None]:
    """A table's own keys, and those of its quick table."""
    quick = table.pop(QUICK, None)
    if not isinstance(quick, dict | None):
        raise BadInput(f"{path}: quick is a table of the keys that --quick changes: [quick].")
    own = _check(table, _locator(path, text, *names), folder)
    return own, quick and _check(quick, _locator(path, text, *names, QUICK), folder)


def _read_file(path: Path, is_quick: bool, tables: dict[str, Any], command: str) -> Experiment:
    text = _decode(path)
    try:
        table = _parse(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not TOML: {error}.\n"
            'Each line is key = value, with plain quotes around text and quantities: rtt = "40ms".'
        ) from None
    for key in list(tables):
        table[key] = _named_tables(table, key, path) | _named_tables(tables, key, path)
    return _read_table(table, path, text, is_quick, command)


def base_of(result_folder: Path) -> Path:
    """Where the key `folder` starts in a result folder's experiment.

    Results that are kept in earlier/N/ have the experiment as it was written two folders above.
    """
    folder = result_folder.resolve()
    is_kept = folder.parent.name == "earlier" and folder.name.isdecimal()
    return folder.parents[1] if is_kept else folder


def _folder(key: Any, inputs: dict[str, dict[str, Any]], path: Path) -> Folder:
    """Where the file's names lead, given its key `folder` and its [inputs]."""
    lists = [each for table in inputs.values() for each in table.values()]
    if inputs.keys() - {"names", "library"} or not all(
        isinstance(names, list) and all(isinstance(name, str) for name in names) for names in lists
    ):
        raise BadInput(f"{path}: [inputs] is not as cellbench wrote it. Restore it, or delete it.")
    names, library = inputs.get("names", {}), inputs.get("library", {})
    base = base_of(path.parent) if inputs and key else path.parent
    return Folder(
        base / (Path(key).expanduser() if str(key).startswith("~/") else str(key or ".")),
        {name: path.parent / start for start in names for name in names[start]},
        {name: kind == "stand_ins" for kind in library for name in library[kind]},
    )


def _command_keys(
    table: object, command: str, place_of: Callable[[str], str], folder: Folder
) -> Settings:
    if not isinstance(table, dict):
        raise BadInput(f"{place_of(command)}: this is a table. Begin it with a line [{command}].")
    return {
        name: Given((entry,), (entry,), place_of(f"{command}.{name}"), folder)
        for name, entry in table.items()
    }


def _read_table(
    table: dict[str, Any], path: Path, text: str, is_quick: bool, command: str
) -> Experiment:
    place_of = _locator(path, text)
    for other in COMMANDS:
        if other in table and other != command:
            raise BadInput(
                f"{place_of(other)}: this table would be ignored. Use `cellbench {other}`, or "
                "remove it."
            )
    tables = (_named_tables(table, key, path) for key in TABLES)
    variants, cases, workloads, expectations, inputs = tables
    folder = _folder(table.pop("folder", None), inputs, path)
    command_keys = (
        _command_keys(table.pop(command, {}), command, place_of, folder) if command else {}
    )
    shared, shared_quick = _layers(table, path, text, folder)
    layers = {name: _layers(case, path, text, folder, "case", name) for name, case in cases.items()}
    if is_quick and shared_quick is None and all(quick is None for _, quick in layers.values()):
        raise BadInput(f"{path} has no [quick] table. Add one, or leave out --quick.")
    settings = {
        name: _layered(shared, own, *([shared_quick or {}, quick or {}] if is_quick else []))
        for name, (own, quick) in (layers or {"": ({}, None)}).items()
    }
    name = path.stem + f"-{QUICK}" * is_quick
    read = Experiment(name, settings, variants, folder, workloads, expectations, is_quick, place_of)
    return replace(read, file=path, command_keys=command_keys)


def read_experiment(
    path: Path | None,
    overrides: Mapping[str, object],
    chosen_cases: Sequence[str] = (),
    place_of: Callable[[str], str] = str,
    is_quick: bool = False,
    command: str = "",
) -> Experiment:
    """Reads and checks an experiment. Overrides beat every case of the file.

    With neither a file nor traces, it is the default experiment. `command` is one of COMMANDS, if
    the experiment is for that.
    """
    here, own_tables = Folder(), (*TABLES, *filter(None, [command]))
    given = _check({k: v for k, v in overrides.items() if k not in own_tables}, place_of, here)
    command_keys = _command_keys(overrides.get(command, {}), command, place_of, here)
    # A program may pass named tables too. As text, they are copied and their paths made plain.
    tables = json.dumps({k: v for k, v in overrides.items() if k in TABLES}, default=str)
    if path or is_quick or not (command or {"traces", "case"} & overrides.keys()):
        file = _find_file(path) if path else data_folder("experiments") / "default.toml"
        base = _read_file(file, is_quick, json.loads(tables), command)
        base = replace(base, is_changed=bool(given))
    else:
        base = _read_table(
            json.loads(tables), path := Path(command or "run"), "", is_quick, command
        )
    for name in chosen_cases:
        if not name or name not in base.cases:
            hint = "It has none." if "" in base.cases else suggest(name, base.cases)
            raise BadInput(f'the experiment has no case "{name}". {hint}')

    defaults = {name: key.default for name, key in KEYS.items() if key.default is not None}
    defaults |= {"algorithms": list(base.workloads)} if base.workloads else {}
    first = {
        key: replace(each, is_default=True) for key, each in _check(defaults, str, here).items()
    }
    cases = {name: _layered(first, base.cases[name], given) for name in chosen_cases or base.cases}
    if command != SEARCH and not all("traces" in settings for settings in cases.values()):
        raise BadInput(f'{path} names no traces. Add a line like: traces = ["high-mobility"]')
    for name, table in base.variants.items():
        if misplaced := sorted(table.keys() & KEYS.keys()):
            raise BadInput(
                f"{path}: variant.{name}: {misplaced[0]} is a key of the experiment, and is not "
                "used here. Move it above the first [table]."
            )
    # Other settings get another folder, so that they never replace a file's own results.
    changes = [(name, each.written) for name, each in sorted((given | command_keys).items())]
    changes += [("tables", (tables,))] * (tables != "{}")
    suffix = f"-{digest(repr((changes, chosen_cases)))[:6]}" if changes or chosen_cases else ""
    if left_out := base.cases.keys() - cases.keys():
        kept = {k: each for k, each in base.expectations.items() if not is_about(each, left_out)}
        base = replace(base, expectations=kept, is_changed=True)
    command_keys = base.command_keys | command_keys
    return replace(base, name=base.name + suffix, cases=cases, command_keys=command_keys)
