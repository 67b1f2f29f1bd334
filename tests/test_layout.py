import ast
import re
from pathlib import Path

import idnt_jax

ROOT = Path(__file__).parents[1]
SOURCES = {
    path.relative_to(ROOT / "idnt_jax"): path.read_text()
    for path in (ROOT / "idnt_jax").rglob("*.py")
}
#: A module imports only from its own entry and from those before it.
LAYERS = [
    *("errors", "wording", "progress", "lazy_array", "crowd", "core", "readers", "storage"),
    *("datasets", "nets", "encoders", "training", "methods", "findings", "report", "run"),
    *("commands", "reproduction", "cli", "__init__"),
]


def imported(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    for path, text in SOURCES.items():
        allowed = LAYERS[: LAYERS.index(path.parts[0].removesuffix(".py")) + 1]
        for name in imported(text):
            if name.startswith("idnt_jax."):
                assert name.split(".")[1] in allowed, f"{path}: {name}"


def test_nothing_private_to_jax_is_used():
    for path, text in SOURCES.items():
        assert not re.search(r"\bjax\._src", " ".join([text, *imported(text)])), path


def test_pmap_and_orbax_each_have_one_home():
    for pattern, home in ((r"jax\.pmap\b", "step.py"), (r"import orbax", "checkpoints.py")):
        assert [path.name for path, text in SOURCES.items() if re.search(pattern, text)] == [home]


def test_the_reference_covers_every_public_name():
    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in idnt_jax.__all__ if not re.search(rf"\b{name}\b", reference)] == []


def test_links_in_the_docs_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"
