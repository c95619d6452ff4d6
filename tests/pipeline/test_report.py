import polars as pl
import pytest

from lendfolio.monitoring import drift_report
from lendfolio.reports.page import render, render_drift, render_validation
from lendfolio.validation import RULES

HOSTILE = "</script><img src=x onerror=alert(1)>'\""


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_draws_offline_and_fits_the_screen(trained, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((trained.root / "reports/index.html").as_uri())
    assert page.locator("h2").all_inner_texts() == page.locator("nav a").all_inner_texts()
    assert "simulated" in page.locator(".lead").inner_text()
    assert page.locator(".chart").count() == page.locator(".chart .plot-container").count() > 12
    assert page.evaluate("document.documentElement.scrollWidth") == width

    orders = page.locator("#buy table")
    orders.get_by_text("Return").click()
    best = max(trained.facts["orders"], key=lambda order: order["expected_return"])
    assert orders.locator("td").first.inner_text() == best["loan_id"]
    assert (page.errors, len(page.requests)) == ([], 1)

    page.get_by_role("link", name="validation.html").click()
    assert page.locator("#loans .tile").first.inner_text().split()[:3] == [str(len(RULES)), "of", str(len(RULES))]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert (page.errors, len(page.requests)) == ([], 2)


def test_users_text_stays_text(trained, page, tmp_path):
    facts = trained.facts
    facts["orders"][0] |= {"loan_id": HOSTILE, "reasons": HOSTILE}
    facts["allocation"][0]["grade"] = facts["model"]["effects"][0]["values"][0] = "<a href='x'>link</a>"
    facts["quarantine"] = [{"source_file": HOSTILE, "source_row": 2, "loan_id": HOSTILE, "reason": HOSTILE}]
    (tmp_path / "index.html").write_text(render(facts), encoding="utf-8")
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("#buy td").first.inner_text() == HOSTILE
    assert page.locator("main img, .chart a").count() == 0
    assert page.errors == []

    loans = facts["data"]["book"] | {"file": HOSTILE}
    loans["checks"][0] |= {"own": True, "description": HOSTILE, "found": HOSTILE}
    page.set_content(render_validation({"loans": loans}, pl.DataFrame(facts["quarantine"]), HOSTILE))
    assert page.locator("#loans td").first.inner_text() == HOSTILE
    assert page.locator("img").count() == 0


def test_evidentlys_page_draws_offline_and_agrees_with_the_verdict(page, tmp_path):
    history = pl.DataFrame({"purpose": ["car", "house"] * 50, "annual_income": range(100)})
    report = drift_report(history, history.with_columns(purpose=pl.lit(HOSTILE)))
    (tmp_path / "drift.html").write_text(render_drift(report, None, False), encoding="utf-8")
    page.goto((tmp_path / "drift.html").as_uri())
    assert page.locator("h1").inner_text() == "The listings: drifted"
    page.get_by_text("(1 out of 2)").wait_for()
    page.get_by_role("row").filter(has_text="purpose").get_by_role("button").click()
    page.locator(".xtick").filter(has_text="img src=x").wait_for()
    assert (page.errors, len(page.requests), page.locator("img").count()) == ([], 1, 0)
