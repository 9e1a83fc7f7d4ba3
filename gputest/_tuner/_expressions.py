"""Works out a size that is given as text, such as "block_size_x * tile". Nothing is `eval`ed."""

import ast
import math
import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from gputest._errors import ArgumentError

_LARGEST_EXPONENT = 64


def _bounded(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(base: Any, exponent: Any) -> Any:
        if abs(exponent) > _LARGEST_EXPONENT or abs(base) > 2**_LARGEST_EXPONENT:
            raise OverflowError("a power is too large")
        return operation(base, exponent)

    return apply


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _bounded(operator.pow),
    ast.LShift: _bounded(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ceil": math.ceil,
    "float": float,
    "floor": math.floor,
    "int": int,
    "log2": math.log2,
    "max": max,
    "min": min,
    "pow": _bounded(operator.pow),
    "round": lambda value: round(value),
    "sqrt": math.sqrt,
}


def _value(node: ast.AST) -> Any:
    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left), _value(right))
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
            pairs = zip(ops, pairwise(map(_value, [left, *others])), strict=True)
            return all(_OPERATORS[type(op)](*pair) for op, pair in pairs)
        case ast.Call(
            ast.Attribute(ast.Name("np" | "math"), "prod"), [ast.List(items) | ast.Tuple(items)], []
        ):
            return math.prod(map(_value, items))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](_value(operand))
        case ast.BoolOp(logic, [*earlier, last]):
            deciding = (v for v in map(_value, earlier) if bool(v) == isinstance(logic, ast.Or))
            decided = next(deciding, None)
            return _value(last) if decided is None else decided
        case ast.IfExp(test, body, otherwise):
            return _value(body if _value(test) else otherwise)
        case ast.Call(
            ast.Name(name) | ast.Attribute(ast.Name("np" | "math"), name), arguments, []
        ) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*map(_value, arguments))
        case ast.Name(name):
            raise ValueError(f"{name} is not in params")
    raise ValueError(f"{ast.unparse(node)} is not arithmetic")


def evaluate(text: str, what: str) -> int:
    """The expression's value, rounded toward zero."""
    try:
        return int(_value(ast.parse(text.strip(), mode="eval").body))
    except (ArithmeticError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as e:
        raise ArgumentError(
            f"cannot work out {text!r} in {what}: {e}. Use arithmetic over params, or a function"
        ) from None
