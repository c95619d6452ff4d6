def champion_of(desk):
    return desk.lendfolio("models", "show", "--json")["version"]


def test_a_tie_promotes_new_settings_and_a_rollback_sticks(desk):
    orders = desk.read("reports/orders.csv")
    desk.set(valuation={"fusion": "fitted"}, registry={"approval": True})
    assert "train" not in desk.run()
    assert (champion_of(desk), desk.read("reports/orders.csv")) == (1, orders)
    assert "ties with the champion" in desk.facts["champion"]["decisions"][-1]["why"]

    desk.lendfolio("models", "promote")
    assert champion_of(desk) == 2
    desk.lendfolio("models", "rollback", "--why", "It flattens the returns.")
    desk.set(registry={"approval": False})
    desk.run()
    assert "The champion stays" in desk.lendfolio("retrain")
    assert (champion_of(desk), desk.read("reports/orders.csv")) == (1, orders)

    log = desk.lendfolio("models", "log", "--json")
    assert [entry["action"] for entry in log[:4]] == ["promoted", "awaiting approval", "promoted", "rolled back"]
    assert log[3]["why"] == "It flattens the returns."
    assert "no earlier champion" in desk.lendfolio("models", "rollback", code=5)


def test_monitor_retrains_a_degraded_champion_once(desk):
    desk.add_tape()
    (desk.root / ".lendfolio/last-retrain").touch()
    cooling = desk.lendfolio("monitor", "--json")
    assert (cooling["performance"]["verdict"], cooling["retrain"]) == ("degraded", False)
    desk.set(operations={"cool_down_days": 0})
    assert desk.lendfolio("monitor", "--json")["decision"]["action"] == "promoted"
    assert desk.facts["champion"]["version"] == 2
    assert desk.facts["data"]["book"]["new"] == 1500
