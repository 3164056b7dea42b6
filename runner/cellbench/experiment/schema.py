"""A JSON Schema of the experiment file, for editors. Each key's own parser says what it takes."""

from typing import Any

from cellbench.declarations.key import Key
from cellbench.declarations.ranges import span_of
from cellbench.experiment.command_keys import SEARCH_KEYS, TUNE_KEYS
from cellbench.experiment.expectation import EXPECT_KEYS, LABELS, METRIC_KEYS, NOT_SELECTABLE
from cellbench.experiment.keys import COMPUTE_LIMIT, FLOW_KEYS, KEYS
from cellbench.experiment.read import SEARCH, TUNE
from cellbench.experiment.sysctl_keys import SYSCTL
from cellbench.experiment.sysctl_names import SETTABLE
from cellbench.support.errors import BadInput

Schema = dict[str, Any]

# A key takes a JSON type if it takes one of these.
_SAMPLES = {"boolean": (True, False), "number": (2, 1, 0)}


def _takes(key: Key, value: object) -> bool:
    try:
        key.parse(value)
    except BadInput:
        return False
    return True


def _types(key: Key) -> list[str]:
    kinds = [kind for kind, samples in _SAMPLES.items() if any(_takes(key, s) for s in samples)]
    return ["string", *kinds]


def _of_key(key: Key) -> Schema:
    value: Schema = {"type": _types(key), "examples": key.suggestions}
    listed = {"type": "array", "items": value, "minItems": 1}
    schema = {
        "description": key.help + " A list is a sweep." * key.takes_list,
        "anyOf": [value, listed if key.takes_list else listed | {"maxItems": 1}],
    }
    return schema if key.default is None else schema | {"default": key.default}


def _text(description: str) -> Schema:
    return {"type": "string", "description": description}


def _table(description: str, properties: Schema, is_open: bool = False) -> Schema:
    """The schema of a table. An open one may hold other keys too."""
    table = {"type": "object", "description": description, "properties": properties}
    return table | {"additionalProperties": is_open}


def _named(table: Schema) -> Schema:
    return {"type": "object", "description": table["description"], "additionalProperties": table}


def _sysctls() -> Schema:
    """The table [sysctl]. A name without quotes is nested tables, and one may have slashes."""
    value = {"type": ["integer", "boolean", "string", "array"]}
    names = {
        name: value | ({} if usual is None else {"default": usual})
        for name, usual in SETTABLE.items()
    }
    nested = {}
    for part in ("core", "ipv4"):
        prefix = f"net.{part}."
        own = {name.removeprefix(prefix): names[name] for name in names if name.startswith(prefix)}
        nested[part] = _table(f"The sysctls of net.{part}.", own)
    net = {"net": _table("The network's sysctls.", nested)}
    table = _table("The sender's sysctls. A list is a sweep.", names | net)
    return table | {"patternProperties": {"/": value}}


def _expectation(keys: Schema) -> Schema:
    own: Schema = {
        name: {"description": key.help, "type": _types(key), "examples": key.suggestions}
        for name, key in EXPECT_KEYS.items()
    }
    names = {name: keys[name] for name in KEYS if name not in NOT_SELECTABLE}
    names |= {name: {"type": ["string", "array"], "items": {"type": "string"}} for name in LABELS}
    metric = {name: own[name] for name in METRIC_KEYS}
    patterns = (rf"^flow\.[^.]+\.({'|'.join(FLOW_KEYS)})$", rf"^{SYSCTL}(\.|$)")
    dotted: Schema = {"patternProperties": {pattern: {} for pattern in patterns}}
    own["where"] = _table("The runs to judge. A list means any of these.", names) | dotted
    own["over"] = _table("Divide by the metric that differs in these.", names | metric) | dotted
    table = _table("A claim that the results must bear out, [expect.NAME].", own)
    return table | {"required": ["column"]}


def _command(description: str, keys: dict[str, Key]) -> Schema:
    own = {name: _of_key(key) for name, key in keys.items()}
    for name in (name for name, key in keys.items() if key.parse is span_of):
        own[name] = {"description": keys[name].help, "type": ["string", "array"]}
    return _table(description, own, is_open=True)


def experiment_schema() -> Schema:
    keys: Schema = {name: {"$ref": f"#/definitions/{name}"} for name in KEYS}
    algorithm = {"description": "A built-in algorithm, a variant, or a file in C or Python."}
    flow = _table("One flow, [flow.NAME].", {k: _of_key(v) for k, v in FLOW_KEYS.items()})
    variant = {
        "base": _text("The algorithm that it tunes."),
        "source": _text("Or a file in C or Python."),
    }
    workload = {
        "client": _text("A command for sh, behind the link."),
        "server": _text("A command for sh, beyond the link, at $MAHIMAHI_BASE."),
        "algorithm": algorithm,
        COMPUTE_LIMIT.name: _of_key(COMPUTE_LIMIT),
    }
    keys["flow"] = _named(flow)
    keys[SYSCTL] = {"$ref": f"#/definitions/{SYSCTL}"}
    settings = keys | {"quick": _table("Keys that replace the others with --quick.", keys)}
    top = settings | {
        TUNE: _command("For `cellbench tune`: its keys, and the parameters to vary.", TUNE_KEYS),
        SEARCH: _command("For `cellbench search`: its keys, and the bounds.", SEARCH_KEYS),
        "expect": _named(_expectation(keys)),
        "folder": _text("Where relative paths start. Default: this file's folder."),
        "inputs": {"description": "In a result folder: what was run. cellbench writes it."},
        "case": _named(_table("A case, [case.NAME], inherits the keys above it.", settings)),
        "variant": _named(
            _table("An algorithm with module parameters of its own, [variant.NAME].", variant, True)
        ),
        "workload": _named(_table("Your own programs, [workload.NAME].", workload)),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **_table("A cellbench experiment.", top),
        "definitions": {name: _of_key(key) for name, key in KEYS.items()} | {SYSCTL: _sysctls()},
    }
