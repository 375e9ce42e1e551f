"""Run the command in the arguments, with the Makefile's options filled in from the environment.

A word with `{OPTION}` in it is repeated for each value of that option, and dropped if it has none.
With BLOCK='lif top_k', `--block={BLOCK}` becomes `--block=lif --block=top_k`. No shell sees the
values, so they stay text.
"""

import json
import os
import re
import sys
from pathlib import Path

_CHANGE = re.compile(
    r"""(?:
        [=,\[] \s* (?: "(?:\\.|[^"\\])*" | '[^']*' )  # a quoted value is kept whole,
        | = \s* \{ [^}]* \}                           # and so is a table;
        | (?! \s+ [A-Za-z_][\w.-]* \s* = ) .          # other text goes on until the next key=
    )+""",
    re.VERBOSE | re.DOTALL,
)


def split_changes(text: str) -> list[str]:
    """Each `key=value` in `text`. A value may have spaces and apostrophes, and needs no quotes."""
    return [change.strip() for change in _CHANGE.findall(text) if change.strip()]


def default_folder(design: str, data: str) -> str:
    """The folder for results: named after the `data` file if there is one, else the `design`."""
    design_name = Path(design).stem
    if not data:
        return f"runs/{design_name}"
    stem = Path(data.removesuffix(".gz")).stem
    name = re.sub(r"[^\w.-]+", "_", stem).strip("._-") or "data"
    # The same design on its own data must keep its folder.
    return f"runs/{name}-data" if name.lower() == design_name.lower() else f"runs/{name}"


def values_of(option: str) -> list[str]:
    """The values that the user gave an option. Those of SET start with the one for DATA."""
    text = os.environ.get(option, "")
    data = os.environ.get("DATA", "")
    if option == "OUT":
        return [text or default_folder(os.environ["DESIGN"], data)]
    if option == "SET" and data:
        # In quotes, so that a folder named 2024 is no number.
        return [f"data.source={json.dumps(data, ensure_ascii=False)}", *split_changes(text)]
    if option in ("SET", "VARY"):
        return split_changes(text)
    if option == "BLOCK":
        return text.split()
    return [text] if text else []


def fill(word: str) -> list[str]:
    """The arguments that one word of the command stands for."""
    found = re.search(r"\{([A-Z]+)\}", word)
    if not found:
        return [word]
    return [word.replace(found[0], value) for value in values_of(found[1])]


if __name__ == "__main__":
    command = [argument for word in sys.argv[1:] for argument in fill(word)]
    os.execvp(command[0], command)
