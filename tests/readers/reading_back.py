"""Read a file back as a user would, following the flags that an error offers."""

import argparse
import re
import shlex

from idnt_jax.commands.reading import add_reading_flags
from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_questions
from tests.readers.samples import triples


def read(path, **flags):
    """An item may as well be known by its text."""
    crowds = map(triples, read_questions(path, **flags).values())
    name = re.compile(r"^Some words about (.*), no more\.$")
    return sorted(sorted((name.sub(r"\1", item), *rest) for item, *rest in rows) for rows in crowds)


def advised(error):
    """The keywords of each reading that an error offers, as the command line would parse them."""
    add_reading_flags(parser := argparse.ArgumentParser())
    for line in re.findall(r"pass: (.*)", str(error)):
        given = vars(parser.parse_args(["file", *shlex.split(line)]))
        flags = {name: value for name, value in given.items() if value not in (None, False)}
        del flags["annotations"]
        yield flags | ({"label": flags["label"][0]} if "label" in flags else {})


def outcome(path, expected):
    """'read' or 'asked' where all is well."""
    try:
        return "read" if read(path) == expected else "misread"
    except InputError as error:
        is_offered = any(read(path, **flags) == expected for flags in advised(error))
        return "asked" if is_offered else f"refused: {error}"
