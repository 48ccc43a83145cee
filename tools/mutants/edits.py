"""The five kinds of mutation. Each yields every way in which it can change one line."""

import re
from collections.abc import Callable, Iterator

Rules = list[tuple[str, str]]
"""Regular expressions, each with its replacement."""

OPERAND = r"\w+(?:\[[^][]*\])?"

# The sources are formatted, so a binary operator has a space on each side and a pointer's star
# does not.
BOUNDS: Rules = [
    (r" ([<>]) ", r" \1= "),
    (r" ([<>])= ", r" \1 "),
    (r" [-+] 1\b(?![.\w])", ""),
    (r"(for \((?:\w+ )?\w+ = [^,;]+)", r"\1 + 1"),
    (r"(for \([^;]*; [\w.]+ < [^;&]+);", r"\1 - 1;"),
]

ARITHMETIC = {"+": "-", "-": "+", "*": "+", "/": "%", "%": "/", "+=": "=", "-=": "+="}
BITWISE = {"<<": ">>", ">>": "<<", "^": "|", "&": "|", "|": "&"}
LOGICAL = {"&&": "||", "||": "&&", "==": "!=", "!=": "=="}
OPERATORS = ARITHMETIC | BITWISE | LOGICAL
LOOKALIKES = [
    *(("min", "max"), ("rows", "cols"), ("row", "col"), ("begin", "end"), ("i", "j")),
    *(("x", "y"), ("gx", "gy"), ("low", "high"), ("left", "right"), ("up", "down")),
    *(("height", "width"), ("local_x", "group_x")),
]
SWAPS: Rules = [
    *((f" {re.escape(old)} ", f" {new} ") for old, new in OPERATORS.items()),
    # A loop's condition is left out, since a loop that never runs is too easy to catch.
    (rf"(?<![\w.>])(?<!; )({OPERAND}) ([-/%<>]) ({OPERAND})(?![\w.([-])", r"\3 \2 \1"),
    (r"\? ([^?:;,()]+) : ([^?:;,()]+)(?=[;,)])", r"? \2 : \1"),
]

# 64 bits become 16 and 32 become 8, as the trials are far too small to overflow 32 bits.
# A parameter is left alone, since benchrun refuses a wrong one before it checks any result.
DECLARED = r"(?= \w+(?: =|\[))"
NARROWINGS: Rules = [
    (rf"\b(?:u64|ulong|size_t|Bits){DECLARED}", "ushort"),
    (rf"\b(?:u32|uint){DECLARED}", "uchar"),
    (rf"\bint{DECLARED}", "char"),
    (rf"\bT{DECLARED}", "float"),
    (r"\(T\)(?=-?\d\.\d{3})", "(T)(float)"),
    (r"(\b(?:[cxyz]\[[^=]*\]|sums?|total|rest) [-+]?= )(?!IDENTITY)([^;]{2,});", r"\1(float)(\2);"),
]
FIXED_COUNT = re.compile(r"for \(\w+ \w+ = \d; \w+ < [A-Z\d][^;]*;")
"""The counter of such a loop is too small for its width to matter."""


def apply(rules: Rules, code: str) -> Iterator[str]:
    for pattern, replacement in rules:
        for found in re.finditer(pattern, code):
            yield code[: found.start()] + found.expand(replacement) + code[found.end() :]


def closing(code: str, opening: int) -> int | None:
    """The place just past the bracket that closes the one at `opening`, if this line has it."""
    depth = 0
    for at in range(opening, len(code)):
        depth += (code[at] == "(") - (code[at] == ")")
        if depth == 0:
            return at + 1
    return None


def bound(code: str) -> Iterator[str]:
    """Moves a bound by one."""
    return apply(BOUNDS, code)


def swap(code: str) -> Iterator[str]:
    """Swaps an operator for another, two operands, or a name for one that is easily confused."""
    yield from apply(SWAPS, code)
    # In a signature or a declaration, the other name would seldom build.
    if not re.match(r"\w|.*(GLOBAL|INPUT|OUTPUT)", code):
        for pair in LOOKALIKES:
            for old, new in (pair, pair[::-1]):
                if old in ("min", "max") or old.endswith("_x") or re.search(rf"\b{new}\b", code):
                    yield from apply([(rf"\b{old}\b(?! =)", new)], code)


def drop(code: str) -> Iterator[str]:
    """Drops the statement that ends the line, unless it declares a name or returns a value."""
    start = 0
    while header := re.match(r"\s*(?:UNROLL |EACH_\w+ |else )*(?:for|if) \(", code[start:]):
        start = closing(code, start + header.end() - 1) or len(code)
    found = re.fullmatch(r"(\s+(?:EACH_\w+ )?)([\w*][^;]*)(;[\s\\]*)", code[start:])
    is_whole = found and found[2].count("(") == found[2].count(")")
    if found and is_whole and not re.match(r"\w+ [\w*(]", found[2]):
        yield code[:start] + found[1] + "(void)0" + found[3]


def narrow(code: str) -> Iterator[str]:
    """Gives a variable, a constant or a result a narrower type."""
    loop = FIXED_COUNT.search(code)
    return (new for new in apply(NARROWINGS, code) if not loop or loop[0] in new)


def skip(code: str) -> Iterator[str]:
    """Skips the second or the last pass of a loop, or the work of the last group."""
    for loop in re.finditer(r"\bfor \(", code):
        if end := closing(code, loop.end() - 1):
            counter = "for (uint pass_ = 0, once_ = 1; once_; once_ = 0) "
            header = code[loop.start() : end]
            yield f"{code[: loop.start()]}{counter}{header} if (pass_++ != 1){code[end:]}"
    yield from apply([(r"; (\w+)( <=? [^;]+; \1 \+= ([^,()]+)[,)])", r"; \1 + \3\2")], code)
    last_group = r"\1 if (get_group_id(0) + 1 == get_num_groups(0)) return;"
    yield from apply([(r"^((?:KERNEL|__kernel|.*(?:OUTPUT|RESTRICT)).*\) \{)$", last_group)], code)


KINDS: dict[str, Callable[[str], Iterator[str]]] = {
    kind.__name__: kind for kind in (bound, swap, drop, narrow, skip)
}
