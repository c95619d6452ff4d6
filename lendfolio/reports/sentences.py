"""The figures of a run, in plain sentences."""

from typing import TYPE_CHECKING

from lendfolio.loans.money import money
from lendfolio.reports.facts import Facts, PortfolioFacts
from lendfolio.reports.prose import chance, counted
from lendfolio.validation import own_failures
from lendfolio.valuation.card import Card

if TYPE_CHECKING:
    from lendfolio.monitoring.findings import Findings

FEW_DEFAULTS = 100  # with fewer, the default rate itself is not known within a tenth


def headline(facts: Facts) -> list[str]:
    return advice(facts) + cautions(facts)


def advice(facts: Facts) -> list[str]:
    sentences = _orders(facts["portfolio"], facts["listings"]["count"])
    if facts["model"]["simulated"]:
        sentences.insert(0, "All of this is simulated: no figure here says anything about real loans.")
    return sentences


def cautions(facts: Facts) -> list[str]:
    listings, monitor, sentences = facts["listings"], facts["monitor"], []
    if listings["outside"]:
        fate = "Yet they may be bought" if facts["portfolio"]["settings"]["keep_flagged"] else "Those are left out"
        sentences.append(f"The history has nothing like {listings['outside']:,} of the listings. {fate}.")
    if correction := facts["model"]["correction"]:
        sentences.append(correction)
    if (defaults := facts["model"]["statuses"].get("defaulted", 0)) < FEW_DEFAULTS:
        sentences.append(f"The model learnt from only {counted(defaults, 'default')}, so every figure is rough.")
    if monitor["drift"]["verdict"] == "drifted":
        sentences.append(f"The listings have drifted, so the figures are less sure. {monitor['drift']['reason']}")
    if monitor["performance"]["verdict"] == "degraded":
        sentences.append(f"The model has degraded. {monitor['performance']['reason']}")
    sentences += [it for summary in facts["data"].values() for it in own_failures(summary.get("checks", ()))]
    return sentences + _recheck(facts) + _newer_model(facts)


def verdicts(findings: "Findings") -> list[str]:
    drift, performance = findings["drift"], findings["performance"]
    judged = f"{performance['verdict']}. {performance['reason']}"
    if replaced := performance.get("predecessor"):
        then = replaced["performance"]
        judged = (
            f"the champion is too new to judge. Version {replaced['version']}, before it, on the months from "
            f"{then['since'][:7]}: {then['verdict']}. {then['reason']}"
        )
    return [f"Drift: {drift['verdict']}. {drift['reason']}", f"Performance: {judged}"]


def describe_model(card: Card) -> list[str]:
    later, statuses = card["validation"], ", ".join(f"{count:,} {name}" for name, count in card["statuses"].items())
    kind = "simulated loans" if card["simulated"] else "loans"
    sentences = [
        f"It learnt from {card['loans']:,} {kind} issued from "
        f"{card['first_issue'][:7]} to {card['last_issue'][:7]} ({statuses}), as they stood on "
        f"{card['snapshot_date']}.",
        f"Fitted to the earlier loans alone, it ranked the {later['loans']:,} issued from {later['from'][:7]} with an "
        f"AUC of {later['auc']:.3f} ± {later['auc_error']:.3f}, where the interest rate alone has "
        f"{later['rate_auc']:.3f}. It expected {later['expected']:.1%} of them to have defaulted by now, and "
        f"{later['observed']:.1%} had.",
    ]
    if card["correction"]:
        sentences.append(card["correction"])
    if eras := card["eras"]:
        sentences.append(
            f"The history's eras disagree: loans issued before {eras['from'][:7]} returned {eras['before']:.1%}, and "
            f"later ones {eras['after']:.1%}. To learn from the later ones alone, set history.issued_from."
        )
    return sentences


def _orders(portfolio: PortfolioFacts, listings: int) -> list[str]:
    summary, outlook = portfolio["summary"], portfolio["outlook"]
    if not summary:
        return [f"Buy nothing. {portfolio['reason']}"]
    usual, recession = outlook["expected"], outlook["recession"]
    if not usual or not recession:
        return [f"Buy nothing: {summary['cash_left_reason']}."]
    sentences = [
        f"Put {money(summary['invested'])} into {summary['orders']:,} of the {listings:,} listings.",
        f"Expect an IRR of {summary['irr']:.1%} a year after fees and defaults, or {money(round(usual['profit']))} "
        f"over the loans' lives. That is a return of {summary['expected_return']:.1%}, with a risk of "
        f"{summary['risk']:.1%}{' if defaults are independent' if summary['risk_model'] == 'independent' else ''}.",
        f"The chance of a loss is {chance(usual['chance_of_loss'])}. If defaults double, it is "
        f"{chance(recession['chance_of_loss'])}, and the IRR {recession['irr']:.1%}.",
    ]
    if summary["placed"]:
        placed, received = money(summary["placed"]), money(summary["received"])
        sentences.append(f"This allows for {placed} placed before, from which {received} has come back.")
    if summary["cash_left_reason"]:
        sentences.append(f"{money(summary['cash_left'])} stays in cash: {summary['cash_left_reason']}.")
    return sentences


def _recheck(facts: Facts) -> list[str]:
    if not (recheck := facts.get("rechecked")):
        return []
    return [
        f"The orders are those of the last run, on the book of {recheck['book_of_orders']}. Since then the monitor has "
        f"checked model version {recheck['version']} on the book of {facts['data']['book']['snapshot_date']}. "
        "The next run renews the orders."
    ]


def _newer_model(facts: Facts) -> list[str]:
    champion = facts["champion"]
    last = champion["decisions"][-1] if champion and champion["decisions"] else None
    if not champion or not last or last["action"] not in ("rejected", "awaiting approval"):
        return []
    return [
        f"These figures come from model version {champion['version']}. "
        f"Version {last['version']} is {last['action']}. {last['why']}"
    ]
