"""Declares options as annotations on a frozen dataclass, and converts between it and a command line."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from conformance.base.errors import UsageError, did_you_mean

T = TypeVar("T")
Values = Mapping[str, Any]
"""What click or pytest has read from a command line, by `Option.key`."""


@dataclasses.dataclass(frozen=True)
class Option:
    flag: str
    help: str
    metavar: str = ""
    parse: Callable[[Any], object] = str.strip
    """Parses the text, or the list of texts if the option is repeatable.

    The message of its ValueError is printed after the flag and the text, so write it like "is not a number."
    """
    spell: Callable[[Any], str] = str
    """Turns one value back into text."""
    choices: Sequence[str] = ()
    repeatable: bool = False
    may_be_empty: bool = False
    providers: Sequence[str] = ()
    """The providers that accept the option. If this is empty, all do."""

    @property
    def is_switch(self) -> bool:
        return not (self.metavar or self.choices)

    @property
    def key(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    @property
    def placeholder(self) -> str:
        return self.metavar or "|".join(self.choices)

    @property
    def full_help(self) -> str:
        return f"{self.help} Repeatable." if self.repeatable else self.help

    def given(self, values: Values) -> list[str]:
        """Return the values that the user gave for this option. For a switch that is on, return its flag."""
        value = values.get(self.key)
        if isinstance(value, bool):
            return [self.flag] if value else []
        # A value from `$(cat file)` ends in a carriage return if the file has Windows line endings.
        texts = [each.strip("\r\n") for each in ([value] if isinstance(value, str) else value or ())]
        texts = [each.strip().lower() for each in texts] if self.choices else texts
        for each in texts:
            if self.choices and each not in self.choices:
                raise UsageError(
                    f"{self.flag} {each} is not known.{did_you_mean(each, self.choices)} "
                    f"The choices are: {', '.join(self.choices)}."
                )
            # An unset shell variable must not quietly mean the default or the current folder.
            if not (each.strip() or self.may_be_empty):
                raise UsageError(
                    f"{self.flag} was given an empty value. Give a {self.metavar}, or leave it out."
                )
        return texts


def options_of(cls: type) -> Iterator[Option]:
    """Yield the options of a dataclass, including those of the dataclasses nested in it."""
    for option in _declared(cls).values():
        yield from [option] if isinstance(option, Option) else options_of(option)


def from_values(cls: type[T], values: Values) -> T:
    fields: dict[str, object] = {}
    for name, option in _declared(cls).items():
        if not isinstance(option, Option):
            fields[name] = from_values(option, values)
        elif texts := option.given(values):
            try:
                fields[name] = option.is_switch or option.parse(texts if option.repeatable else texts[0])
            except ValueError as error:
                raise UsageError(f"{option.flag} {texts[0]} {error}") from None
    return cls(**fields)


def to_values(config: Any) -> dict[str, bool | list[str]]:
    """Return the values from which `from_values` makes this configuration. Defaults are left out."""
    values: dict[str, bool | list[str]] = {}
    defaults = type(config)()
    for name, option in _declared(type(config)).items():
        if (value := getattr(config, name)) == getattr(defaults, name):
            continue
        if not isinstance(option, Option):
            values |= to_values(value)
        elif option.is_switch:
            values[option.key] = True
        else:
            several = value if isinstance(value, tuple) and option.repeatable else [value]
            values[option.key] = [option.spell(each) for each in several]
    return values


def to_arguments(config: Any, *, joined: bool = False) -> list[str]:
    """Return the command line that gives this configuration. `joined` writes --flag=value as one word."""
    words = []
    for key, texts in to_values(config).items():
        flag = f"--{key.replace('_', '-')}"
        if isinstance(texts, bool):
            words.append(flag)
            continue
        for text in texts:
            words += [f"{flag}={text}"] if joined else [flag, text]
    return words


def path_of(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 - never raises


def count_up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}([,_][0-9]{3}){1,2}", text.strip())
        if digits and 0 < (count := int(re.sub("[,_]", "", digits[0]))) <= most:
            return count
        raise ValueError(f"is not a whole number from 1 to {most}. Write one like 10.")

    return parse


def number_between(least: float, most: float, unit: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if least <= (number := float(text.strip().removesuffix(unit))) <= most:
                return number
        raise ValueError(f"is not a number from {least} to {most}. Write one like 2 or 0.5.")

    return parse


def _declared(cls: type) -> dict[str, Option | type]:
    hints = get_type_hints(cls, include_extras=True).items()
    found = ((name, getattr(hint, "__metadata__", [hint])[0]) for name, hint in hints)
    return {name: each for name, each in found if dataclasses.is_dataclass(each)}  # type: ignore[misc]
