"""Liberty's syntax: groups that hold attributes and other groups."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spikewright.model.errors import InputError

BYTES_LIMIT = 1 << 29
_DEPTH_LIMIT = 32
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_BLANK = re.compile(rf"({_STRING})|/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_CONTINUATION = re.compile(r"\\[ \t]*\n")
# The semicolon after an attribute may be left out at the end of a line.
_STATEMENT = re.compile(
    rf"""[\s;]*+(?:
        (?P<close>\}})
      | (?P<name>[\w.]++)\s*+(?:
            :\s*+(?P<value>{_STRING}|[^;\n{{}}]++)
          | \((?P<arguments>(?:{_STRING}|[^()"])*+)\)\s*+(?P<opens>\{{)?
        )
      | \Z)""",
    re.VERBOSE | re.DOTALL,
)
_ARGUMENT = re.compile(rf'{_STRING}|[^\s,"]+')


@dataclass
class Group:
    """A Liberty group: `kind (names) { ... }`.

    Attributes:
        kind: Such as `cell` or `pin`.
        names: What stands between its parentheses.
        simple: Its attributes of the form `area : 7.2;`.
        complex: Those of the form `index_1 ("0.1, 0.2");`, with their arguments.
        groups: The groups inside it, in order.
    """

    kind: str
    names: list[str]
    simple: dict[str, str] = field(default_factory=dict)
    complex: dict[str, list[str]] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The first of its names, or an empty string if it has none."""
        return self.names[0] if self.names else ""

    def each(self, kind: str) -> Iterator[Group]:
        """The groups of one kind that are directly inside it."""
        return (group for group in self.groups if group.kind == kind)

    def first(self, kind: str) -> Group | None:
        """The first of `each(kind)`, or None."""
        return next(self.each(kind), None)

    def is_set(self, attribute: str) -> bool:
        """Whether a simple attribute is there, and is `true`."""
        return self.simple.get(attribute, "").lower() == "true"

    def text(self, left_out: frozenset[str] = frozenset()) -> str:
        """The group in one plain spelling, without the kinds of group in `left_out`."""
        lines = [f"{self.kind} ({', '.join(map(_quoted, self.names))}) {{"]
        lines += [f"{key} : {_quoted(value)};" for key, value in self.simple.items()]
        lines += [f"{key} ({', '.join(map(_quoted, row))});" for key, row in self.complex.items()]
        lines += [group.text(left_out) for group in self.groups if group.kind not in left_out]
        return "\n".join([*lines, "}"])


def _quoted(value: str) -> str:
    return value if re.fullmatch(r"[A-Za-z_]\w*|[-+]?[\d.]+(e[-+]?\d+)?", value) else f'"{value}"'


def parse(text: str) -> Group:
    """Parse Liberty text, and return its `library` group."""
    text = _BLANK.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    text = _CONTINUATION.sub(" ", text)
    stack = [Group("file", [])]
    place = 0
    while (found := _STATEMENT.match(text, place)) and found.lastgroup:
        if found["close"]:
            if len(stack) == 1:
                break
            stack.pop()
        elif found["value"] is not None:
            stack[-1].simple[found["name"]] = found["value"].strip().strip('"')
        else:
            arguments = [each.strip('"') for each in _ARGUMENT.findall(found["arguments"])]
            if not found["opens"]:
                stack[-1].complex[found["name"]] = arguments
            elif len(stack) > _DEPTH_LIMIT:
                break
            else:
                stack.append(Group(found["name"], arguments))
                stack[-2].groups.append(stack[-1])
        place = found.end()
    if rest := text[place:].strip(" \t\n;"):
        raise InputError(f"it is not valid Liberty at {rest[:40]!r}. Check that place.")
    if len(stack) > 1:
        raise InputError(f"it ends inside {stack[-1].kind} ({stack[-1].name}). Copy it again.")
    if (library := stack[0].first("library")) is None:
        raise InputError("it has no library group. Give a Liberty (.lib) file.")
    return library


def read_text(path: Path, limit_advice: str = "for Liberty. Remove its CCS tables") -> str:
    """The text of a file, gzipped or not, of up to `BYTES_LIMIT` characters."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            text = file.read(BYTES_LIMIT + 1)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise InputError(f"{path} is cut short, or is not gzip. Copy it again.") from None
    if len(text) > BYTES_LIMIT:
        raise InputError(f"{path} is over 512 MiB, the limit {limit_advice}.")
    return text
