"""From a condition's text to sqlglot's tree.

SQL reads `50k` as 50 with a name, and `2017-12-15` as a subtraction. The tokens of such a spelling are joined into one
before they are parsed.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType

from lendfolio.loans.selection.columns import MONEY
from lendfolio.loans.selection.values import ConditionError, shortened

LONGEST = 100_000  # characters, enough for thousands of ids
EXAMPLE = "grade IN ('A', 'B') AND annual_income >= 50000"

DATE = re.compile(
    r"""( (19|20)\d\d ([-/.]) \d\d? \3 \d\d?                    # 2017-12-15
        | \d\d? ([-/.]) (\d\d?|[A-Za-z]{3}) \4 (19|20)\d\d      # 12/15/2017, 15-Dec-2017
        | (19|20)\d\d - \d\d?                                   # 2017-12
        )(?![\w.])""",
    re.VERBOSE,
)
GROUPED = re.compile(r"[$€£]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?(?![\w.]|,\d)")
AMOUNT = re.compile(r"[$€£]?(?P<digits>\d+(_\d{3})*(\.\d+)?)(?P<thousands>[kK])?(?![\w.])")
PERCENT = re.compile(r"(\d+\.?\d*|\.\d+)\s*%(?!\s*[\d(])")
NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?(?![\w.])")
SYNONYMS = {"&&": TokenType.AND, "~": TokenType.RLIKE}
NO_QUERY = f"A condition sees only the loans, and cannot hold a query. Write it like: {EXAMPLE}"
REFUSED = {
    TokenType.SEMICOLON: "A condition is one statement. Join its parts with AND or OR in place of the semicolon.",
    TokenType.SELECT: NO_QUERY,
    TokenType.DPIPE: "|| can be read in two ways. Write OR, or concat(a, b) to join text.",
}


def parse(condition: str) -> exp.Expr:
    if len(condition) > LONGEST:
        raise ConditionError(f"It has {len(condition):,} characters. Shorten it to {LONGEST:,}.")
    dialect = Dialect()
    try:
        tokens = list(_respelled(_one_condition(dialect.tokenize(condition)), condition))
        (tree,) = dialect.parser().parse_into(exp.Condition, tokens, condition)
    except TokenError:
        raise ConditionError("A quote or a comment is never closed. Close it, as in: grade = 'A'") from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        raise _not_understood(error.errors[0].get("highlight") or condition) from None
    except (ValueError, TypeError, IndexError, AttributeError):  # sqlglot builds some functions without a check
        raise _not_understood(condition) from None
    if tree is None:
        raise _not_understood(condition)
    if tree.find(exp.Query):  # one may begin with FROM
        raise ConditionError(NO_QUERY)
    return tree


def names(tree: exp.Expr) -> list[str]:
    return list(dict.fromkeys(column.name for column in tree.find_all(exp.Column)))


def _not_understood(place: str) -> ConditionError:
    return ConditionError(
        f"It cannot be read at {shortened(place)!r}. Write whole comparisons joined by AND or OR, with text in "
        f"single quotes and numbers like 1234.5, as in: {EXAMPLE}"
    )


def _one_condition(tokens: list[Token]) -> list[Token]:
    # YAML folds lines into one, and a comment would then hide the rules after it.
    if any(token.comments for token in tokens):
        raise ConditionError("A comment may hide a part of the condition. Remove it, with its -- or /* */.")
    if tokens and tokens[0].token_type == TokenType.WHERE:
        tokens = tokens[1:]
    if tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens = tokens[:-1]
    if not tokens:
        raise ConditionError(f"It is empty. Leave it unset, or write it like: {EXAMPLE}")
    for token in tokens:
        if token.token_type in REFUSED:
            raise ConditionError(REFUSED[token.token_type])
        if token.token_type == TokenType.VAR and (mark := re.search("[‘’“”]", token.text)):
            raise ConditionError(f"{mark[0]} is a curly quote. Write straight ones, as in: grade = 'A'")
    return tokens


def _respelled(tokens: list[Token], condition: str) -> Iterator[Token]:
    brackets_are_lists: list[bool] = []
    after_money, joined_until, previous = False, 0, None
    for token in tokens:
        if token.start < joined_until:
            continue
        kind = token.token_type
        if kind in (TokenType.L_PAREN, TokenType.L_BRACKET):
            brackets_are_lists.append(previous not in (None, TokenType.AND, TokenType.OR, TokenType.NOT, kind))
        elif kind in (TokenType.R_PAREN, TokenType.R_BRACKET):
            del brackets_are_lists[-1:]
        elif kind == TokenType.NUMBER or (kind == TokenType.VAR and re.match(r"[$€£]\d", token.text)):
            in_list = bool(brackets_are_lists) and brackets_are_lists[-1]
            token.token_type, token.text, joined_until = _constant(condition, token.start, in_list, after_money)
        elif kind in (TokenType.VAR, TokenType.IDENTIFIER):
            after_money = token.text.lower() in MONEY
        elif kind != TokenType.STRING:
            token.token_type = SYNONYMS.get(token.text, kind)
        previous = token.token_type
        yield token


def _constant(condition: str, start: int, in_list: bool, after_money: bool) -> tuple[TokenType, str, int]:
    """The type, text and end of the number or date that begins at `start`. A percentage keeps its sign."""
    if found := DATE.match(condition, start):
        return TokenType.STRING, found[0], found.end()
    if found := GROUPED.match(condition, start):
        digits = re.sub(r"[^\d.]", "", found[0])
        if not in_list:
            return TokenType.NUMBER, digits, found.end()
        if after_money or ",0" in found[0]:
            raise ConditionError(
                f"{shortened(found[0])} may be one number or several. Write {shortened(digits)}, or put a space "
                "after each comma."
            )
    if found := PERCENT.match(condition, start):
        return TokenType.NUMBER, found[1] + "%", found.end()
    if found := AMOUNT.match(condition, start):
        digits = found["digits"].replace("_", "")
        return (
            TokenType.NUMBER,
            f"{(Decimal(digits) * 1000).normalize():f}" if found["thousands"] else digits,
            found.end(),
        )
    if found := NUMBER.match(condition, start):
        return TokenType.NUMBER, found[0], found.end()
    word = shortened(re.split(r"[\s,)]", condition[start:], maxsplit=1)[0])
    raise ConditionError(f"{word} is not a number. Write it in full, like 1500000, or as text: '{word}'.")
