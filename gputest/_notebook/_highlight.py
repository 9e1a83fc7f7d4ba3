"""Splits CUDA text into the pieces that a display colours."""

from pygments.lexers.c_like import CudaLexer
from pygments.token import Comment, Keyword, Name, Number, String

_KINDS = [
    (Comment.Preproc, "keyword"),
    (Comment, "comment"),
    (Keyword, "keyword"),
    (Name.Builtin, "keyword"),
    (String, "string"),
    (Number, "number"),
]


def lines(text: str) -> list[list[tuple[str, str]]]:
    """(kind, text) for each piece of each line. A plain piece's kind is ""."""
    found: list[list[tuple[str, str]]] = [[]]
    for token, piece in CudaLexer(stripnl=False).get_tokens(text):
        kind = next((name for family, name in _KINDS if token in family), "")
        for i, part in enumerate(piece.split("\n")):
            found += [[]] * bool(i)
            found[-1] += [(kind, part)] * bool(part)
    return found[:-1]
