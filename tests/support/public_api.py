"""Prints as JSON what the `conformance` that Python finds offers: names, arguments and flags."""

import ast
import enum
import inspect
import json

import conformance
from conformance.cli import main


def describe(name, value):
    yield name
    if isinstance(value, enum.Enum):
        yield f"{name} = {value.value!r}"
    elif inspect.isfunction(value):
        parameters = inspect.signature(value).parameters
        # No export gave a `stage`, so only the suite could call a constructor that took one.
        for place, parameter in enumerate([] if "stage" in parameters else parameters.values()):
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{name}: argument {place} is {parameter.name}"
            yield f"{name}({parameter.name})"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name}) is optional"


def members(cls):
    yield from dir(cls)
    yield from getattr(cls, "__members__", ())
    for each in cls.__mro__:
        yield from inspect.get_annotations(each)
        if each.__module__.startswith("conformance"):
            for node in ast.walk(ast.parse(inspect.getsource(each))):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                    yield node.attr


def offered():
    for name in conformance.__all__:
        yield from describe(name, exported := getattr(conformance, name))
        for member in set(members(exported)) if inspect.isclass(exported) else ():
            if not member.startswith("_") or member == "__init__":
                yield from describe(f"{name}.{member}", getattr(exported, member, None))
    for name, command in main.commands.items():
        yield from (f"conformance {name} {flag}" for parameter in command.params for flag in parameter.opts)


print(json.dumps({"from": conformance.__file__, "offered": sorted(set(offered()))}))
