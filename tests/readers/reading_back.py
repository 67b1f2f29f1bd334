"""Read a file back as a user would, following the flags that an error advises."""

import re
import shlex

from idnt_jax.errors import InputError
from idnt_jax.readers.annotations import read_questions
from tests.readers.samples import triples


def read(path, **flags):
    """An item may as well be known by its text."""
    crowds = map(triples, read_questions(path, **flags).values())
    name = re.compile(r"^Some words about (.*), no more\.$")
    return sorted(sorted((name.sub(r"\1", item), *rest) for item, *rest in rows) for rows in crowds)


def advised(error):
    """The flags of each reading that an error offers."""
    for line in re.findall(r"pass: (.*)", str(error)):
        words = shlex.split(re.sub(r"(--\w+)=(?=\s|$)", r"\1 ''", line))
        yield {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}


def outcome(path, expected, flags):
    """'read' or 'asked' where all is well."""
    try:
        return "read" if read(path) == expected else "misread"
    except InputError as error:
        return _followed(path, expected, error, {}, flags)


def _followed(path, expected, error, given, flags):
    choices = list(advised(error))
    if (
        not choices
        and not given
        and flags
        and re.search("|".join(f"--{f}" for f in flags), str(error))
    ):
        choices = [flags]
    for choice in choices:
        try:
            if read(path, **given | choice) == expected:
                return "asked"
        except InputError as further:
            if not given and _followed(path, expected, further, choice, flags) == "asked":
                return "asked"
    return f"refused: {error}"
