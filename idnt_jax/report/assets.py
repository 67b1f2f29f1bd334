"""The page's script and styles, each joined from its files so that the page stands alone."""

import re
from importlib.resources import files

#: Each module follows those that it imports. They share one scope, so no two may declare one name.
SCRIPTS = (
    *("dom", "run", "work", "item", "picker", "desk"),
    *("saving", "browse", "annotators", "views", "main"),
)
STYLES = ("base", "overview", "desk", "tables", "charts")
_MODULE_SYNTAX = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


def script() -> str:
    return _MODULE_SYNTAX.sub("", _joined("scripts", SCRIPTS, "js"))


def style() -> str:
    return _joined("styles", STYLES, "css")


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> str:
    parent = files(__package__) / folder
    return "".join((parent / f"{name}.{suffix}").read_text("utf-8") for name in names)
