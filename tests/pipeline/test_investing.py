import csv

import polars as pl

from lendfolio.account import Ledger
from tests.in_process import lendfolio

LISTINGS = "data/raw/listings/listings.csv"
BIDS = ("--bids", "data/raw/bids/bids.csv")


def test_score_has_a_row_for_every_listing_and_refuses_a_missing_column(desk):
    listings = desk.rows(LISTINGS)
    listings[3]["loan_amnt"], listings[5]["id"] = "lots", "=1+1"

    def save(columns):
        with (desk.root / "today.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(listings)

    save(listings[0])
    lendfolio(desk, "score", "today.csv", "-o", "scores.csv")
    scores = desk.rows("scores.csv")
    assert list(scores[0]) == "loan_id pd expected_return risk available cluster reasons flags irr".split()
    assert [row["loan_id"].lstrip("'") for row in scores] == [row["id"] for row in listings]
    assert scores[5]["loan_id"] == "'=1+1"
    assert (scores[3]["pd"], scores[3]["flags"][:11]) == ("", "not scored:")

    save([name for name in listings[0] if name != "annual_inc"])
    assert "annual_income" in lendfolio(desk, "score", "today.csv", "-o", "scores.csv", code=3)
    assert desk.rows("scores.csv") == scores
    assert "overwrite" in lendfolio(desk, "score", "today.csv", "-o", "today.csv", code=2)


def test_invest_agrees_with_the_pipeline_and_money_is_spent_once(desk):
    first = lendfolio(desk, "invest", LISTINGS, *BIDS, "-o", "orders.csv", "--json")
    assert desk.read("orders.csv") == desk.read("reports/orders.csv")
    assert first["list_id"] == desk.facts["portfolio"]["list_id"]

    lendfolio(desk, "orders", "placed", first["list_id"])
    stakes = Ledger(desk.root / "ledger").stakes()
    assert stakes.null_count().sum_horizontal().item() == 0  # caps and what a listing still needs depend on these
    freed = first["orders"][0]
    lendfolio(desk, "orders", "cancelled", "latest", freed["loan_id"])
    assert desk.run() == {"portfolio", "report"}
    assert desk.spent == freed["amount"]
    for listed in lendfolio(desk, "orders", "list", "--json"):
        assert lendfolio(desk, "orders", "reproduce", listed["id"], "--json")["orders"] == listed["orders"]


def test_placed_orders_count_towards_a_later_cap_though_they_are_no_longer_listed(desk):
    listings = pl.read_csv(desk.read(LISTINGS), infer_schema=False)
    renters = set(listings.filter(home_ownership="RENT")["id"])

    def with_renters(rows, *options):
        (desk.root / "today.csv").write_text(rows.write_csv())
        made = lendfolio(desk, "invest", "today.csv", "--target-return", "3%", *options, "--json")
        return sum(order["amount"] for order in made["orders"] if order["loan_id"] in renters)

    held = with_renters(listings[:100], "--budget", 2000)
    lendfolio(desk, "orders", "placed", "latest")
    assert held > 0
    assert with_renters(listings[100:], "--cap", f"home_ownership:rent={(held + 50) / 5000}") == 50
    assert lendfolio(desk, "orders", "reproduce", "latest", "--json")["reproduced"]


def test_holdings_accounts_for_notes_and_for_the_whole_book(desk):
    loan = next(row for row in desk.rows("data/raw/loans/loans.csv") if row["loan_status"] == "Fully Paid")
    (desk.root / "mine.csv").write_text(f"loan_id,amount\n{loan['id']},100\n")
    total = lendfolio(desk, "holdings", "--holdings", "mine.csv", "--json")["total"]
    assert abs(total["received"] - 0.99 * 100 * float(loan["total_pymnt"]) / float(loan["funded_amnt"])) < 0.01
    assert lendfolio(desk, "holdings", "--book", "--json")["total"]["loans"] == 7500


def test_invest_from_scores_needs_no_workspace(desk_at, tmp_path):
    desk = desk_at(tmp_path)
    (tmp_path / "scores.csv").write_text("loan_id,expected_return,risk,available\na,0.04,0.05,900\nb,0.08,0.2,900\n")
    command = ("invest", "--scores", "scores.csv", "--budget", 100, "--max-per-loan", 100, "-o", "orders.csv")
    assert "8.00%" in desk.lendfolio(*command, "--target-return", "9%", code=4)
    assert "Did you mean 6%" in desk.lendfolio(*command, "--target-return", 6, code=2)
    assert not (tmp_path / "orders.csv").exists()
    desk.lendfolio(*command, "--target-return", "6%")
    assert {row["loan_id"]: row["amount"] for row in desk.rows("orders.csv")} == {"a": "50.0", "b": "50.0"}
    assert "not in a workspace" in desk.lendfolio("score", "scores.csv", "-o", "out.csv", code=2)
