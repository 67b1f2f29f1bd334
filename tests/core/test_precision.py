import ast
from pathlib import Path

import idnt_jax.core

PRODUCTS = {"matmul", "einsum", "dot", "vdot", "tensordot", "inner"}


def test_no_product_is_left_to_an_accelerators_rounding():
    for path in Path(idnt_jax.core.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            assert not isinstance(node, ast.MatMult), f"{path.name} uses @"
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in PRODUCTS:
                assert "precision" in {own.arg for own in node.keywords}, (path.name, node.lineno)
