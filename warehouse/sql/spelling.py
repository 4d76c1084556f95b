"""Writes the engine's expressions for a warehouse.

An expression is first looked for among the adapter's `spellings`, then among the `REWRITES` into simpler
ones. sqlglot writes all others, and a function that it does not know is refused.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from string import punctuation

from sqlglot import ErrorLevel, exp

from rootcase.warehouse.drivers.adapter import Adapter
from rootcase.warehouse.drivers.protocol import Untranslated
from rootcase.warehouse.sql.text import DIALECT, literal
from rootcase.warehouse.sql.tree import Expr, cast, slots_in, tree

KIND = "kind"
"""In a column's `meta`: the engine's name for its type."""

REWRITES = {
    "{0} / {1}": "divided(CAST({0} AS DOUBLE), nullif({1}, 0))",
    "{0} // {1}": "CAST(divided({0} - {0} % {1}, {1}) AS BIGINT)",
    "{0} + to_microseconds({1})": "later({0}, {1})",
    "{0} - to_microseconds({1})": "later({0}, -{1})",
    "later({0}, {1})": "make_timestamp(epoch_us({0}) + {1})",
    "epoch({0})": "epoch_us({0}) / 1000000",
    "TRY(make_timestamp({0}))": "CASE WHEN {0} BETWEEN -62135596800000000 "
    "AND 253402300799999999 THEN make_timestamp({0}) END",
    "isfinite({0})": "(abs({0}) < 1e308)",
    "avg({0})": "mean_of(CAST({0} AS DOUBLE))",
    "var_pop({0})": "variance_of(CAST({0} AS DOUBLE))",
    "corr({0}, {1})": "correlation(CAST({0} AS DOUBLE), CAST({1} AS DOUBLE))",
    "count(*) FILTER (WHERE {0})": "count(CASE WHEN {0} THEN 1 END)",
    "contains({0}, {1})": "(strpos({0}, {1}) > 0)",
    "ends_with({0}, {1})": "starts_with(reverse({0}), reverse({1}))",
    "TRY_CAST({0} AS JSON)": "CAST({0} AS JSON)",
    "array_to_string(list_sort(list_distinct(regexp_extract_all({0}, {1}))), '')": "each_match({0}, {1})",
    "each_match({0}, {1})": " || ".join(
        f"CASE WHEN contains({{0}}, {literal(mark * (1 + (mark in '{}')))}) "
        f"THEN {literal(mark * (1 + (mark in '{}')))} ELSE '' END"
        for mark in punctuation + "£¥€"
    ),
}
STANDARD: dict[str, str | None] = {
    "divided({0}, {1})": "({0} / {1})",
    "{0} % {1}": "mod({0}, {1})",
    "mean_of({0})": "avg({0})",
    "variance_of({0})": "var_pop({0})",
    "correlation({0}, {1})": "corr({0}, {1})",
    "regexp_replace({0}, {1}, {2}, 'g')": "regexp_replace({0}, {1}, {2})",
    "now()": "current_timestamp",
    "row_number() OVER ()": None,  # Only some warehouses keep their rows in order.
    # sqlglot knows these, and would lose their precision or write a function that is not there.
    **dict.fromkeys(("epoch_us({0})", "make_timestamp({0})", "printf({0}, {1})", "to_json({0})")),
}
# For regular expressions that know only ASCII.
_RANGES = {
    "L": "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02af\u0370-\u1fff\u3040-\ud7a3",
    "N": "0-9",
    "Z": " \u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000",
    "s": " \t\n\r\f",
}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DATE_PARTS = {"Y": "([0-9]{4})", "m": "([0-9]{1,2})", "d": "([0-9]{1,2})", "b": "([a-z]{3})[a-z]*"}

Shapes = dict[object, list[tuple[Expr, str | None, bool]]]


def _anchored(match: Expr) -> Expr:
    if not match.expression.is_string:
        raise refusal("a full match of a pattern that is computed is not supported here")
    return tree("regexp_matches({}, {})", match.this, f"^({match.expression.name})$").copy()


def refusal(what: str) -> Untranslated:
    return Untranslated(f"Translation Error: {what}")


def _head(node: Expr) -> object:
    return node.name.lower() if isinstance(node, exp.Anonymous) else type(node)


@cache
def _shapes(adapter: Adapter) -> Shapes:
    """By what they start with: each pattern, its counterpart, and whether that is the warehouse's SQL."""
    found: Shapes = defaultdict(list)
    for table, final in ((adapter.spellings, True), (REWRITES, False), (STANDARD, True)):
        for pattern, counterpart in table.items():
            shape = slots_in(pattern)
            found[_head(shape)].append((shape, counterpart, final))
    return found


def _matches(shape: object, node: object, bound: dict[int, Expr]) -> bool:
    if isinstance(shape, exp.Placeholder) and isinstance(node, Expr):
        bound[int(shape.name)] = node
        return True
    if isinstance(shape, list) and isinstance(node, list):
        return len(shape) == len(node) and all(map(_matches, shape, node, [bound] * len(shape)))
    if not (isinstance(shape, Expr) and isinstance(node, Expr)):
        return str(shape or "").lower() == str(node or "").lower()
    # Flags such as `safe` say how a call was parsed, and not what it is.
    parts = {key for each in (shape, node) for key, held in each.args.items() if not isinstance(held, bool)}
    return type(shape) is type(node) and all(
        _matches(shape.args.get(k), node.args.get(k), bound) for k in parts
    )


def family(kind: str) -> str:
    """Within one family a plain cast will do."""
    if re.fullmatch(r"\w*INT(EGER|128)?|DECIMAL(\(.*\))?|DOUBLE|FLOAT|REAL", kind):
        return "number"
    return "time" if re.fullmatch(r"DATE|TIMESTAMP[\w ]*", kind) else "TEXT" if kind == "VARCHAR" else kind


def family_in(node: Expr | None) -> str:
    """Of an expression's value. Empty if that is not plain to see."""
    if node is None or isinstance(node, exp.Column):
        return family(node.meta.get(KIND, "")) if node else ""
    if isinstance(node, exp.Cast):
        return family(node.to.sql(DIALECT))
    if node.is_number or isinstance(node, exp.Mul | exp.Div | exp.Neg | exp.Round | exp.Sum | exp.RowNumber):
        return "number"
    if isinstance(node, exp.Case):
        return family_in(node.args.get("default")) or family_in(node.args["ifs"][0].args["true"])
    if isinstance(node, exp.Add | exp.Sub):
        return "" if family_in(node.expression) == "time" else family_in(node.this)
    passing = exp.Paren | exp.Alias | exp.Coalesce | exp.Min | exp.Max | exp.Window | exp.Lead
    return family_in(node.this) if isinstance(node, passing) else "TEXT" if node.is_string else ""


class Speller:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self._shapes = _shapes(adapter)
        self._special: dict[object, Callable[[Expr], Expr | None]] = {
            exp.Cast: self._cast,
            exp.TryCast: self._try_cast,
            exp.In: lambda node: None if node.expressions or node.args.get("query") else exp.false(),
            exp.RegexpFullMatch: _anchored,
            exp.JSONExtractScalar: self._json_text,
            "json_extract_string": self._json_text,
            "json_merge_patch": lambda node: self._json_put(*node.expressions),
            "try_strptime": _read_dates,
            "hash": self._hash,
        }

    def sql(self, node: Expr) -> str:
        """The tree is used up."""
        for call in node.find_all(exp.RegexpLike, exp.RegexpReplace, exp.RegexpExtractAll):
            self._fit_pattern(call)
        return self._written(node)

    def _written(self, node: Expr) -> str:
        spelled = exp.Paren(this=node).transform(self._spelled, copy=False).this
        return str(spelled.sql(self.adapter.dialect, copy=False, unsupported_level=ErrorLevel.RAISE))

    def _operand(self, node: Expr) -> str:
        loose = isinstance(node, exp.Binary | exp.Not | exp.Neg | exp.Predicate)
        return f"({self._written(node)})" if loose else self._written(node)

    def _spelled(self, node: Expr) -> Expr:
        head = _head(node)
        if head is exp.TryCast and (plain := _plain_cast(node)):
            return exp.Var(this=self._written(plain))
        for shape, counterpart, final in self._shapes.get(head, ()):
            if _matches(shape, node, bound := {}):  # type: ignore[var-annotated]
                given = [bound[index] for index in sorted(bound)]
                if counterpart is None:
                    raise refusal(f"{shape.sql(DIALECT)} is not supported here")
                if final:
                    return exp.Var(this=counterpart.format(*map(self._operand, given)))
                built = tree(counterpart, *given).copy()
                return exp.Var(this=self._operand(built) if node.parent else self._written(built))
        if (special := self._special.get(head)) and (found := special(node)):
            if not isinstance(found, exp.Var):
                for call in found.find_all(exp.RegexpLike, exp.RegexpReplace):
                    self._fit_pattern(call)
            return exp.Var(this=self._operand(found))
        if isinstance(node, exp.Anonymous):
            raise refusal(f"the function {node.name.lower()} is not supported here")
        return node

    def _fit_pattern(self, call: Expr) -> None:
        pattern, replacement = call.expression, call.args.get("replacement")
        if pattern.is_string and not pattern.meta.get("fitted"):
            pattern.set("this", _pattern(pattern.name, unicode=self.adapter.unicode_classes))
            pattern.meta["fitted"] = True
            if replacement and replacement.is_string:
                mark = self.adapter.backreference
                replacement.set("this", re.sub(r"\\(\d)", lambda found: mark + found[1], replacement.name))

    def _type(self, kind: exp.DataType) -> str:
        name = kind.sql(DIALECT)
        known = self.adapter.casts.get(name) or self.adapter.casts.get(name.partition("(")[0] + "(n)")
        return known or kind.sql(self.adapter.dialect)

    def _cast(self, node: Expr) -> Expr:
        kind = node.args["to"]
        if family_in(node.this) == "BOOLEAN" and kind.is_type("text"):
            return tree("CASE WHEN {0} THEN 'true' WHEN NOT {0} THEN 'false' END", node.this).copy()
        if isinstance(node.this, exp.Null) and kind.is_type("userdefined", *exp.DataType.NESTED_TYPES):
            return exp.Null()
        return self._held(self.adapter.cast(self._written(node.this), self._type(kind)), kind)

    def _try_cast(self, node: Expr) -> Expr:
        kind = node.args["to"]
        return self._held(self.adapter.try_cast(self._operand(node.this), self._type(kind)), kind)

    def _held(self, value: str, kind: exp.DataType) -> Expr:
        """A number of no fixed scale is read as a column of them is."""
        read = self.adapter.type_of("NUMERIC").read if kind.sql(DIALECT) == "DECIMAL" else ""
        return exp.Var(this=(read or "{0}").format(value))

    def _hash(self, node: Expr) -> Expr:
        if own := self.adapter.spellings.get("hash_all({0})"):
            return exp.Var(this=own.format(", ".join(map(self._written, list(node.expressions)))))
        texts = (
            self._written(tree("coalesce({}, '~')", cast(each, "TEXT"))) for each in list(node.expressions)
        )
        return tree("hash_text({})", exp.Var(this=" || '|' || ".join(texts)))

    def _member(self, word: str, document: Expr, key: str, *more: Expr) -> Expr:
        path = self.adapter.json_path.format(re.sub(r"""(["'\\])""", r"\\\1", key))
        path = f"$.{key}" if path.startswith("$.") and re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else path
        keys = map(exp.Literal.string, (key, path))
        return exp.Anonymous(this=word, expressions=[document.copy(), *keys, *more])

    def _json_text(self, node: Expr) -> Expr | None:
        document, path = node.expressions if isinstance(node, exp.Anonymous) else (node.this, node.expression)
        if isinstance(path, exp.JSONPath):
            keys = [each.name for each in path.expressions[1:] if isinstance(each, exp.JSONPathKey)]
            if len(keys) != len(path.expressions) - 1:
                return None
        else:
            keys = [path.name]
        if keys and keys[0].startswith("/"):  # A JSON pointer.
            keys = [key.replace("~1", "/").replace("~0", "~") for key in keys[0].split("/")[1:]]
        document = document if isinstance(document, exp.Cast) else cast(document, "JSON")
        for key in keys[:-1]:
            document = self._member("json_member", document, key)
        return self._member("json_text", document, keys[-1]) if keys else None

    def _json_put(self, document: Expr, patch: Expr) -> Expr:
        """The patch has one key a level."""
        (pair,) = patch.expressions
        key, inner = pair.this.name, pair.expression
        if isinstance(inner, exp.JSONObject):
            held = self._json_put(self._member("json_member", document, key), inner)
        else:
            held = tree("to_json({})", inner)
        return self._member("json_put", document, key, held)


def _plain_cast(node: Expr) -> Expr | None:
    target = family(node.args["to"].sql(DIALECT))
    sure = target in ("TEXT", family_in(node.this)) or isinstance(node.this, exp.Null)
    return exp.Cast(this=node.this, to=node.args["to"]) if sure else None


def _pattern(re2: str, *, unicode: bool) -> str:
    parts, in_brackets = [], False
    for token in re.findall(r"\\p[LNZ]|\\.|.", re2, re.DOTALL):
        if token[:-1] == r"\p" and unicode:
            token = rf"\p{{{token[-1]}}}"
        elif (token[:-1] == r"\p" or token == r"\s") and not unicode:
            token = _RANGES[token[-1]] if in_brackets else f"[{_RANGES[token[-1]]}]"
        elif token in ("[", "]"):
            in_brackets = token == "["
        parts.append(token)
    return "".join(parts)


def _read_dates(node: Expr) -> Expr:
    """Puts each layout's date in the order of ISO's, and leaves its time of day to a cast."""
    text, layouts = tree("lower({})", node.expressions[0]), node.expressions[1].expressions
    dates = dict.fromkeys(re.split(" %[HI]", each.name.replace("%B", "%b"))[0] for each in layouts)
    first, *others = _in_order(text, dates)
    iso: Expr = exp.Coalesce(this=first, expressions=others)
    for number, month in enumerate(_MONTHS.split(), 1):
        iso = tree("replace({}, {}, {})", iso, month, str(number))
    return cast(iso, "TIMESTAMP", safe=True).copy()


def _in_order(text: Expr, layouts: Iterable[str]) -> Iterable[Expr]:
    for layout in layouts:
        order = re.findall("%(.)", layout)
        parts = _DATE_PARTS | (dict.fromkeys("md", "([0-9]{2})") if len(layout) == 6 else {})
        pattern = "^" + re.sub("%(.)", r"{\1}", layout.replace(".", "[.]")).format(**parts) + "( |$)"
        iso = "-".join(f"\\{order.index(part if part in order else 'b') + 1}" for part in "Ymd") + r"\4"
        yield tree(
            "CASE WHEN regexp_matches({0}, {1}) THEN regexp_replace({0}, {1}, {2}) END", text, pattern, iso
        )
