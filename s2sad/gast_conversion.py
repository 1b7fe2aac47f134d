"""gast's translations to and from `ast`, for trees of any depth.

The stock ones recurse through several frames per level, and so fail on a sum of 300 terms.
"""

from __future__ import annotations

import ast
from typing import Any

import gast
from gast.ast3 import Ast3ToGAst, GAstToAst3


def ast_to_gast(tree: ast.AST) -> gast.AST:
    return _translate_from_the_leaves(Ast3ToGAst(), tree)


def gast_to_ast(tree: gast.AST) -> ast.AST:
    translated: ast.AST = _translate_from_the_leaves(GAstToAst3(), tree)
    return translated


def _translate_from_the_leaves(translator: Any, tree: ast.AST) -> Any:
    translated: dict[ast.AST, Any] = {}
    translate = translator.visit
    # Children come first, so the translator's own descent is only ever a look-up.
    translator.visit = translated.__getitem__
    for node in reversed(list(ast.walk(tree))):
        translated[node] = translate(node)
    return translated[tree]
