"""From sqlglot's tree to a polars expression. A node or an argument that is not named here is refused."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl
from sqlglot import ErrorLevel, exp

from lendfolio.loans.selection import columns, functions
from lendfolio.loans.selection.comparisons import Comparer, Order
from lendfolio.loans.selection.functions import CHOICES, DATE_PARTS, FUNCTIONS
from lendfolio.loans.selection.values import ConditionError, Kind, Value, one_of, shortened, text

ORDERS: dict[type[exp.Expr], Order] = {
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
PATTERNS: dict[type[exp.Expr], str] = {exp.StartsWith: "^{}", exp.EndsWith: "{}$", exp.Contains: "{}"}
LIKE_MARKS = {"%": ".*", "_": ".", " ": "[ _]"}
# Arguments by which sqlglot describes its dialect, and which no user wrote.
DIALECT_FLAGS = {"safe", "typed", "ignore_nulls", "is_nvl", "is_null", "coalesce"}
DEEPEST = 60
# Some functions use an argument twice, so nesting them can double the work at every level.
MOST_COLUMN_READS = 10_000


class Translator:
    def __init__(self, loans: pl.DataFrame, known: Mapping[str, Iterable[str]]) -> None:
        self.loans = loans
        self.compare = Comparer(loans, {name: list(values) for name, values in known.items()})
        self._depth = 0

    def condition(self, node: exp.Expr) -> pl.Expr:
        value = self.value(node)
        if value.kind is not Kind.TRUTH:
            raise ConditionError(
                f"{value.label} is not a condition. Write each comparison in full, like term_months = 36, or list "
                "values like grade IN ('A', 'B')."
            )
        return value.expr

    def value(self, node: exp.Expr) -> Value:
        if self._depth > DEEPEST:
            raise RecursionError
        self._depth += 1
        test = self._test(node)
        value = self._term(node) if test is None else Value(test, Kind.TRUTH, _label(node))
        self._depth -= 1
        if not (reads := len(value.expr.meta.root_names())):
            return value if value.written is not None else _worked_out(value)
        if reads > MOST_COLUMN_READS:
            raise RecursionError
        return value

    def _test(self, node: exp.Expr) -> pl.Expr | None:
        """The expression of a node that compares or joins comparisons, and None for any other."""
        match node:
            case exp.And():
                return pl.all_horizontal(map(self.condition, node.flatten(unnest=False)))
            case exp.Or():
                _check_alternatives(node)
                return pl.any_horizontal(map(self.condition, node.flatten(unnest=False)))
            case exp.Not():
                return ~self.condition(node.this)
            case exp.EQ() | exp.NEQ():
                equal = self._equal(node.this, node.expression)
                return equal if isinstance(node, exp.EQ) else ~equal
            case exp.Is(expression=exp.Literal() | exp.Column()) if not node.args.get("negate"):
                return self._equal(node.this, node.expression)  # so that `state IS NOT 'CA'` takes no missing state
            case exp.Is() | exp.NullSafeEQ() | exp.NullSafeNEQ():
                same = self._same(node.this, node.expression)
                return ~same if isinstance(node, exp.NullSafeNEQ) or node.args.get("negate") else same
            case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                return self._ordered(node)
            case exp.Between() if _has_only(node, "this", "low", "high"):
                subject = self.value(node.this)
                low, high = (self._beside(node.args[end], subject) for end in ("low", "high"))
                return self.compare.between(subject, low, high)
            case exp.In():
                if not (node.expressions and _has_only(node, "this", "expressions")):
                    raise ConditionError("IN needs its values in brackets. Write it like: grade IN ('A', 'B')")
                subject = self.value(node.this)
                return self.compare.among(subject, [self._equal_to(each, subject) for each in node.expressions])
            case exp.Like() | exp.ILike() | exp.RegexpLike() | exp.StartsWith() | exp.EndsWith() | exp.Contains():
                return ~self._fitting(node) if node.args.get("negate") else self._fitting(node)
        return None

    def _term(self, node: exp.Expr) -> Value:
        match node:
            case exp.Paren():
                return self.value(node.this)
            case exp.Column() if isinstance(node.this, exp.Identifier) and _has_only(node, "this"):
                return columns.column(self.loans, node.name)
            case exp.Literal():
                return text(node.name) if node.is_string else _number(node.name)
            case exp.Neg(this=exp.Literal(is_string=False)):
                return _number("-" + node.this.name)
            case exp.Boolean():
                return Value(pl.lit(node.this), Kind.TRUTH, _label(node), _label(node))
            case exp.Null():
                return Value(pl.lit(None), Kind.NULL, "NULL")
            case exp.Case():
                return self._case(node.args["ifs"], node.args.get("default"), node.this, _label(node))
            case exp.If():
                return self._case([node], node.args.get("false"), None, _label(node))
            case exp.Tuple():
                raise ConditionError(f"{_label(node)} is a list. Put IN or NOT IN before it.")
            case exp.Alias():
                raise ConditionError(f"{shortened(node.alias)!r} is left over. Remove it, or join it with AND or OR.")
        return self._function(node, _label(node))

    def _function(self, node: exp.Expr, label: str) -> Value:
        name = node.name.lower() if isinstance(node, exp.Anonymous) else None
        match node:
            case exp.Anonymous(expressions=[exp.Literal() as category]) if name == "unchecked":
                return replace(text(category.name), is_checked=False)
            case exp.Anonymous(expressions=[exp.Literal() as part, day]) if name == "date_part":
                return self._date_part(part.name, day, label)
            case exp.Extract():
                return self._date_part(node.name, node.expression, label)
            case exp.Add(expression=exp.Interval()) | exp.Sub(expression=exp.Interval()):
                sign = 1 if isinstance(node, exp.Add) else -1
                return functions.shifted(self.value(node.this), node.expression, sign, label)
            case exp.Cast() if _has_only(node, "this", "to"):
                return functions.cast(self.value(node.this), node.to, label)
            case exp.Date() if node.this and _has_only(node, "this"):
                return functions.as_date(self.value(node.this))
            case exp.Log(this=exp.Literal(name="2" | "10")) if node.expression:  # sqlglot's log2 and log10
                natural = functions.call(FUNCTIONS[exp.Ln], {"this": self.value(node.expression)}, label)
                return replace(natural, expr=(natural.expr / pl.lit(float(node.name)).log()).round(12))
            case exp.Nullif():
                value = self.value(node.this)
                kept = pl.when(self.compare.equal(value, self._beside(node.expression, value))).then(None)
                return one_of([value], kept.otherwise(value.expr), label)
            case exp.Concat():
                parts = [self.value(part).of_kind(Kind.TEXT) for part in node.expressions]
                return Value(pl.concat_str(parts, ignore_nulls=True), Kind.TEXT, label)
        if type(node) in CHOICES:
            return functions.choice(type(node), [self.value(each) for each in (node.this, *node.expressions)], label)
        if (function := FUNCTIONS.get(type(node))) and _has_only(node, *function.takes):
            if isinstance(node, exp.Substring) and not node.args.get("start"):
                raise _not_allowed(label)
            arguments = {name: self.value(node.args[name]) for name in function.takes if node.args.get(name)}
            if isinstance(node, exp.Add | exp.Sub):
                return self._sum(node, arguments, label)
            return functions.call(function, arguments, label)
        raise _not_allowed(label)

    def _sum(self, node: exp.Add | exp.Sub, arguments: dict[str, Value], label: str) -> Value:
        left, right = arguments.values()
        if Kind.DATE in (left.kind, right.kind):
            if isinstance(node, exp.Add) or Kind.NUMBER in (left.kind, right.kind):
                raise ConditionError(f"{label} has no unit of time. Write the length like INTERVAL '30 days'.")
            return functions.days_between(left, right, label)
        total = functions.call(FUNCTIONS[type(node)], arguments, label)
        if "1" in (left.written, right.written):  # `1 + interest_rate` is a factor, and no longer a share
            return replace(total, unit_of=None)
        for subject, constant in ((left, right), (right, left)):
            if constant.written and constant.kind is Kind.NUMBER and subject.unit_of in columns.LARGEST_SHARE:
                columns.number_for(self.loans, subject, constant.written)
        return total

    def _date_part(self, part: str, day: exp.Expr, label: str) -> Value:
        if part.lower() not in DATE_PARTS:
            raise ConditionError(f"{label} is not supported. Ask for one of {', '.join(DATE_PARTS)}.")
        return functions.call(FUNCTIONS[DATE_PARTS[part.lower()]], {"this": self.value(day)}, label)

    def _case(self, branches: list[exp.If], default: exp.Expr | None, subject: exp.Expr | None, label: str) -> Value:
        if len(branches) > DEEPEST:
            raise RecursionError
        results = [self.value(default or exp.Null())]
        chosen = results[0].expr
        for branch in reversed(branches):
            applies = self._equal(subject, branch.this) if subject else self.condition(branch.this)
            results.append(self.value(branch.args["true"]))
            chosen = pl.when(applies).then(results[-1].expr).otherwise(chosen)
        return one_of(results, chosen, label)

    def _beside(self, node: exp.Expr, subject: Value) -> Value:
        """Beside a category, a word that names no column is a value, as is any such word in double quotes."""
        if isinstance(node, exp.Column) and not node.table and not columns.find(self.loans, node.name):
            is_category = subject.kind is Kind.TEXT and columns.FREE_TEXT.isdisjoint(subject.columns)
            if subject.columns and (is_category or node.this.args.get("quoted")):
                return text(node.name)
        return self.value(node)

    def _equal_to(self, node: exp.Expr, subject: Value) -> Value:
        value = self._beside(node, subject)
        match node:
            case exp.Sub(this=exp.Literal() as low, expression=exp.Literal() as high) if value.kind is Kind.NUMBER:
                if (value.written or "").startswith("-"):
                    raise ConditionError(
                        f"{value.label} would be a subtraction. Write BETWEEN {low.name} AND {high.name}."
                    )
        return value

    def _equal(self, left: exp.Expr, right: exp.Expr) -> pl.Expr:
        subject = self.value(left)
        if isinstance(right, exp.Null):
            return _is_missing(subject)
        return self.compare.equal(subject, self._equal_to(right, subject))

    def _same(self, left: exp.Expr, right: exp.Expr) -> pl.Expr:
        """Equality that is never unknown: two missing values are the same."""
        subject = self.value(left)
        if isinstance(right, exp.Null):
            return _is_missing(subject)
        other = self._beside(right, subject)
        return self.compare.equal(subject, other).fill_null(subject.expr.is_null() & other.expr.is_null())

    def _ordered(self, node: exp.Expr) -> pl.Expr:
        """`a < b < c` comes as `(a < b) < c`, without the brackets."""
        links = [node]
        while type(links[0].this) in ORDERS:
            links.insert(0, links[0].this)
        if len({isinstance(link, exp.LT | exp.LTE) for link in links}) > 1:
            raise ConditionError(f"{_label(node)} points both ways. Write two comparisons, joined by AND.")
        left, tests = self.value(links[0].this), []
        for link in links:
            right = self._beside(link.expression, left)
            tests.append(self.compare.ordered(left, ORDERS[type(link)], right))
            left = right
        return pl.all_horizontal(tests)

    def _fitting(self, node: exp.Expr) -> pl.Expr:
        subject = self.value(node.this)
        pattern = self._beside(node.expression, subject)
        if pattern.written is None or not _has_only(node, "this", "expression", "negate", "full_match"):
            raise ConditionError(f"{_label(node)} needs one pattern in single quotes, like '%card%'.")
        if isinstance(node, exp.RegexpLike):
            regex = pattern.written
        elif type(node) in PATTERNS:
            regex = PATTERNS[type(node)].format(pl.escape_regex(pattern.written).replace(" ", "[ _]"))
        else:
            regex = "^" + "".join(LIKE_MARKS.get(mark) or pl.escape_regex(mark) for mark in pattern.written) + "$"
        return self.compare.fitting(subject, pattern, "(?is)" + regex)


def _number(written: str) -> Value:
    return Value(pl.lit(columns.as_number(written), pl.Float64), Kind.NUMBER, shortened(written), written)


def _worked_out(constant: Value) -> Value:
    """So that `upper('ca')` and `10 + 2` are checked as `'CA'` and `12` are."""
    result = pl.select(constant.expr).item()
    if result is None:
        return Value(pl.lit(None), Kind.NULL, constant.label)
    if constant.kind is Kind.TEXT:
        return text(result)
    if constant.kind is Kind.NUMBER and abs(result) < float("inf"):
        return replace(_number(repr(float(result)).removesuffix(".0")), label=constant.label, is_computed=True)
    return replace(constant, expr=pl.lit(result))


def _is_missing(subject: Value) -> pl.Expr:
    if not subject.columns:
        raise ConditionError(f"{subject.label} is not a column. Write a column's name without quotes.")
    return subject.expr.fill_null("") == "" if subject.kind is Kind.TEXT else subject.expr.is_null()


def _check_alternatives(node: exp.Or) -> None:
    """`state <> 'CA' OR state <> 'NY'` rules out neither."""
    ruled_out: dict[str, str] = {}
    for part in node.flatten():
        match part:
            case exp.NEQ(this=exp.Column() as column, expression=exp.Literal() as value):
                first = ruled_out.setdefault(column.name.lower(), _label(value))
                if first != _label(value):
                    raise ConditionError(
                        f"Every {column.name} differs from {first} or from {_label(value)}. To rule out both, write "
                        f"{column.name} NOT IN ({first}, {_label(value)})."
                    )


def _has_only(node: exp.Expr, *arguments: str) -> bool:
    return all(name in arguments or name in DIALECT_FLAGS for name, given in node.args.items() if given)


def _label(node: exp.Expr) -> str:
    return shortened(node.sql(unsupported_level=ErrorLevel.IGNORE))


def _not_allowed(label: str) -> ConditionError:
    return ConditionError(
        f"{label} cannot be used: a condition sees only the loans. Use their columns, comparisons, + - * / and "
        "plain functions such as abs, round, coalesce, lower and year."
    )
