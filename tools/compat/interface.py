"""The old release's commands, flags, spec keys and catalogue are still there."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .releases import Binary, Findings, Pair, kept

Schema = dict[str, Any]
ANY_NAME = "*"


def help_pages(binary: Binary) -> dict[str, str]:
    """Each command's page, and under an empty name the program's own."""
    top = binary.output("--help")
    commands = re.findall(
        r"^  (\S+)", top.partition("Commands:\n")[2].split("\n\n")[0], re.MULTILINE
    )
    return {"": top} | {name: binary.output(name, "--help") for name in commands if name != "help"}


def offered(binary: Binary) -> Iterator[str]:
    """Each command, and each of its flags and listed values."""
    for name, page in help_pages(binary).items():
        command = f"benchrun {name}".strip()
        spellings = re.findall(r"^ {2,6}(-\w|--[\w-]+)(?:, (--[\w-]+))?", page, re.MULTILINE)
        values = re.findall(r"\[possible values: (.*?)\]", " ".join(page.split()))
        words = [flag for both in spellings for flag in both if flag]
        words += [value for listed in values for value in listed.split(", ")]
        yield from (f"`{command}`", *(f"`{word}` of `{command}`" for word in words))


def flags(pair: Pair) -> Findings:
    yield from kept(offered(pair.old), set(offered(pair.new)))


def forms(root: Schema, schemas: list[Any]) -> list[Schema]:
    """Every form that a value can take. A list stands for its items, as it does in a spec."""
    found: dict[int, Schema] = {}
    waiting = list(schemas)
    while waiting:
        schema = waiting.pop()
        if isinstance(schema, list):
            waiting += schema
        elif isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += [schema.get(k) for k in ("anyOf", "oneOf", "allOf", "items", "prefixItems")]
            if "$ref" in schema:
                target = root
                for step in schema["$ref"].split("/")[1:]:
                    target = target[step.replace("~1", "/").replace("~0", "~")]
                waiting.append(target)
    return list(found.values())


def keys(root: Schema, schemas: list[Any]) -> dict[str, list[Any]]:
    """The keys that a table can have, each with the schemas of its value."""
    found: dict[str, list[Any]] = {}
    for form in forms(root, schemas):
        entries = list(form.get("properties", {}).items())
        names = [
            name
            for rule in forms(root, [form.get("propertyNames")])
            for name in rule.get("enum", [rule["const"]] if "const" in rule else [])
        ]
        for value in (
            form.get("additionalProperties"),
            *form.get("patternProperties", {}).values(),
        ):
            if value not in (None, False):
                entries += [(name, value) for name in names or [ANY_NAME]]
        for name, value in entries:
            found.setdefault(name, []).append(value)
    return found


def spec_keys(pair: Pair) -> Findings:
    old_root, new_root = (json.loads(binary.output("schema")) for binary in pair)

    def walk(path: str, old: list[Any], new: list[Any], above: list[set[int]]) -> Findings:
        # Launches can hold launches, so the walk ends where both schemas repeat themselves.
        place = {id(schema) for schema in old + new}
        if place in above:
            return
        new_keys = keys(new_root, new)
        for name, value in keys(old_root, old).items():
            yield None if name in new_keys else f"`{path}{name}` is gone"
            if name in new_keys:
                yield from walk(f"{path}{name}.", value, new_keys[name], [*above, place])

    yield from walk("", [old_root], [new_root], [])


def workloads(binary: Binary) -> list[dict[str, Any]]:
    return list(json.loads(binary.output("list", "--json")))


def catalogued(binary: Binary) -> Iterator[str]:
    for workload in workloads(binary):
        name = workload["name"]
        yield name
        for part in ("aliases", "types", "formats", "files", "generators", "options"):
            yield from (f"`{item}` among the {part} of {name}" for item in workload[part])
        for layout, operands in workload["operands"].items():
            for part, items in operands.items():
                yield from (f"`{item}` among the {part} of {name} ({layout})" for item in items)


def catalogue(pair: Pair) -> Findings:
    yield from kept(catalogued(pair.old), set(catalogued(pair.new)))
