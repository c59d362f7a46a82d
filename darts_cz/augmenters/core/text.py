"""Reads an augmenter's text form. The text is parsed, never evaluated."""

import ast
from difflib import get_close_matches

from darts_cz.augmenters.core.base import CATALOGUE, Augmenter
from darts_cz.augmenters.core.combinators import Group, NoAugmentation

MAX_LENGTH = 2000  # Characters. Far longer text could exhaust Python's parser.
EXAMPLE = '"cz(alpha=1.0, rho=0.8) + noise(scale=0.05, p=0.5)"'


def parse(augment: Augmenter | str | None) -> Augmenter:
    """Return the augmenter that a value of `augment=` stands for."""
    if augment is None:
        return NoAugmentation()
    if isinstance(augment, Augmenter):
        return augment
    if not isinstance(augment, str):
        raise ValueError(
            f"augment must be None, an augmenter such as ComfortZone(), or text such as {EXAMPLE}, "
            f"got {augment!r}."
        )
    if len(augment) > MAX_LENGTH:
        raise ValueError(f"An augmenter's text can be at most {MAX_LENGTH} characters long.")
    try:
        return _augmenter(ast.parse(" ".join(augment.strip().splitlines()), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError, UnicodeError):
        raise ValueError(
            f"Cannot read {augment!r} as an augmenter. Write it like {EXAMPLE}. {_known()}"
        ) from None


def _augmenter(node: ast.expr) -> Augmenter:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _augmenter(left) + _augmenter(right)
        case ast.Name(name):
            return _build(name, [], [])
        case ast.Constant(None):
            return NoAugmentation()
        case ast.Call(ast.Name(name), arguments, keywords):
            return _build(name, arguments, keywords)
    raise SyntaxError


def _build(name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Augmenter:
    if name not in CATALOGUE:
        close = get_close_matches(name.lower(), CATALOGUE, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"There is no augmenter {name!r}.{hint} {_known()}")
    augmenter_class = CATALOGUE[name]
    settings = {keyword.arg: _literal(keyword.value) for keyword in keywords if keyword.arg}
    if len(settings) < len(keywords):
        raise SyntaxError
    read = _augmenter if issubclass(augmenter_class, Group) else _literal
    try:
        return augmenter_class(*map(read, arguments), **settings)  # type: ignore[arg-type]
    except TypeError as error:
        raise ValueError(f"{name}: {error}") from None


def _literal(node: ast.expr) -> object:
    if isinstance(node, ast.Name):
        # Quotes are awkward in a shell, so a bare word is text.
        return {"true": True, "false": False, "none": None}.get(node.id, node.id)
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_literal, node.elts))
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise SyntaxError from None


def _known() -> str:
    return f"The augmenters are: {', '.join(sorted(CATALOGUE))}."
