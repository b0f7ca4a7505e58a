"""The environment `shop`."""

import ast
import math
from collections import Counter, defaultdict
from fractions import Fraction
from statistics import fmean

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harp import protocols
from harp.agents.environments.shop import Shop
from harp.agents.testing import check_stage
from harp.experiments import DataSettings, compare, fidelity, from_frames, simulate, swap
from harp.protocols import InputError
from tests.support import ROOT
from tests.support.shops import invoices, two_teas
from tests.support.worlds import events_of

QUICK = {"preset": "popularity", "loop.user": "fixed", "loop.pickiness": 0.7, "trace_share": 0}


def shop_of(log, **more):
    return from_frames(log, settings=DataSettings(repeats=True, **more))


@pytest.fixture(scope="module")
def mugs():
    return shop_of(invoices())


def play(data, rules=None, rounds=3, **more):
    given = QUICK | {"environment": {"use": "shop", **(rules or {})}} | more.pop("given", {})
    return simulate(data, given, rounds=rounds, **more)


def edit(round, id, **changes):
    return {"loop.interventions": [{"round": round, "edit_items": [{"id": id, **changes}]}]}


@settings(max_examples=2)
@given(
    rules=st.fixed_dictionaries(
        {"units": st.integers(0, 9), "restock": st.integers(0, 2), "slates": st.integers(0, 2)}
    ),
    seller=st.sampled_from(["off", "pricing"]),
    stock=st.integers(0, 30),
    seed=st.integers(0, 99),
)
@example(rules={"units": 5, "restock": 2, "slates": 1}, seller="pricing", stock=1, seed=1)
def test_revenue_and_stock_add_up_exactly_from_the_events(mugs, rules, seller, stock, seed):
    given = {"agents.seller": seller, **edit(2, "s3", stock=stock)}
    run = play(mugs, rules, given=given, seed=seed)
    prices = {f"item:{id}": item.price for id, item in mugs.items.items()}
    shelf, revenue, unserved = Counter(), defaultdict(Fraction), Counter()
    for event in events_of(run):
        kind, item, values = event.kind, event.item, event.values
        if kind == "edited":
            prices[item] = values["changes"].get("price", prices[item])
        elif kind == "stocked":
            shelf[item] += values["quantity"]
            assert shelf[item] == (
                stock if item == "item:s3" and event.round > 1 else rules["units"]
            )
        elif kind == "shown":
            assert shelf[item] > 0
        elif kind == "wanted":
            unserved[event.agent, item] += values["quantity"]
        elif kind in ("took", "missed"):
            unserved[event.agent, item] -= values["quantity"]
            assert values["price"] == prices[item]
        if kind == "took":
            shelf[item] -= values["quantity"]
            revenue[event.round] += values["quantity"] * Fraction(str(values["price"]))
            assert shelf[item] >= 0
    assert not any(unserved.values())
    assert [each["revenue"] for each in run.summary.rounds] == [
        float(revenue[n]) for n in (1, 2, 3)
    ]


def test_the_last_unit_is_sold_once_on_any_number_of_workers_and_comes_back():
    data, rules = shop_of(two_teas()), {"units": 1, "restock": 2, "slates": 0}
    alone, shared = (play(data, rules, workers=n, cohort=4) for n in (1, 2))
    assert events_of(alone) == events_of(shared)
    assert len(events_of(alone, "missed")) > 20
    assert [each["revenue"] for each in alone.summary.rounds] == [20, 0, 20]
    moves = [(e.round, e.kind) for e in events_of(alone, "withdrew", "restored")]
    assert moves == [(2, "withdrew")] * 2 + [(3, "restored")] * 2


def test_a_delivery_does_not_bring_back_what_someone_else_withdrew():
    given = {"loop.interventions": [{"round": 2, "withdraw_items": ["tea0"]}]}
    run = play(shop_of(two_teas()), {"units": 1, "slates": 0}, given=given)
    assert [each["revenue"] for each in run.summary.rounds] == [20, 0, 10]


def test_customers_come_as_in_the_log_and_heed_a_price_as_the_logit_says():
    changes = [{"id": id, "price": 15} for id in ("tea0", "tea1")]
    given = {"loop.interventions": [{"round": 3, "edit_items": changes}]}
    run = play(shop_of(two_teas(200)), {"slates": 0}, rounds=4, given=given)
    before, after = run.summary.rounds[:2], run.summary.rounds[2:]
    # Half as dear again costs 2 * 0.5 in log-odds, from even odds of buying.
    chance = 1 / (1 + math.e)
    assert fmean(each["orders"] for each in before) == pytest.approx(200, rel=0.12)
    assert fmean(each["orders"] for each in after) == pytest.approx(400 * chance, rel=0.15)
    for each, buying in ((before[0], 0.5), (after[0], chance)):
        per_unit = -math.log(1 - buying) / buying / (2 / 10)
        assert each["surplus"] == pytest.approx(each["orders"] * per_unit, rel=1e-4)
    assert after[0]["price_level"] == 1.5
    assert "Assumed" in run.summary.assumptions.partition("a price response of 2 (loop.")[0]


def test_a_recommender_is_credited_only_with_what_it_adds(mugs):
    rules = {"units": 999, "displacing": 0.2}
    without, beside = (play(mugs, rules | {"slates": n}, 1).summary.rounds[0] for n in (0, 1))
    assert without["revenue"] > beside["added_revenue"] > without["added_revenue"] == 0
    assert beside["revenue"] - beside["added_revenue"] == pytest.approx(without["revenue"])


def test_everyone_takes_part_and_newcomers_come_as_lately():
    log = invoices(60, weeks=4)
    run = play(shop_of(log), rounds=4, given={"preset": "harp"})
    assert run.summary.users == log["CustomerID"].nunique()
    newcomers = {event.agent for event in events_of(run, "joined")}
    assert newcomers and newcomers <= {event.agent for event in events_of(run, "took")}


def test_a_verdict_on_revenue_by_country_can_gate(mugs):
    base = play(mugs, rounds=2, seeds=[1, 2, 3], name="base", given={"loop.user": "fitted"})
    changes = [{"id": id, "price": 4 * item.price} for id, item in mugs.items.items()]
    swap(base, {"loop.interventions": [{"round": 1, "edit_items": changes}]}, name="dear")
    found = compare(base, "dear", on="revenue", by="country")
    assert found.fails("worse") and set(found.segments) == {"France", "Norway"}
    for name in ("revenue", "added_revenue", "surplus"):
        parts = sum(part.measures[name].a for part in found.segments.values())
        assert parts == pytest.approx(found.measures[name].a)
    assert "a price response of 2" in found.caption()


def test_a_simulated_period_is_set_beside_the_real_one():
    log = invoices(80, weeks=12)
    given = {"environment": "shop", "loop.user": "fixed", "data.test_from": "2024-03-04"}
    check = fidelity(log, given).shop
    late = log[log["InvoiceDate"] >= "2024-03-04"]
    assert check.days == 21
    assert check.figures["orders"].real == late["InvoiceNo"].nunique()
    assert check.figures["revenue"].real == pytest.approx(late["Quantity"] @ late["UnitPrice"])
    for name in ("orders", "basket_size", "repeat_share", "revenue", "top_tenth"):
        assert abs(check.figures[name].error) < 0.25


def test_a_log_without_prices_is_refused():
    with pytest.raises(InputError, match=r"needs prices.*data.columns.price"):
        play(shop_of(invoices().drop(columns="UnitPrice")))


def test_it_keeps_the_contract_and_uses_public_names_alone():
    check_stage(Shop())
    for file in (ROOT / "agents" / "environments" / "shop").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            module = getattr(node, "module", "") or ""
            if module.startswith("harp") and not module.startswith("harp.agents.environments.shop"):
                assert module == "harp.protocols"
                assert {each.name for each in node.names} <= set(protocols.__all__)
