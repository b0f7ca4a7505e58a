"""Comparisons, groups and live pages, in Chromium."""

import pytest
from playwright.sync_api import expect

from harp.experiments import compare, list_runs, run, simulate, swap, sweep
from harp.protocols import Stopped
from harp.store import Store
from tests.support.own_code import QUICK, write_shop
from tests.support.server import StandIn

expect.set_options(timeout=20_000)


def test_the_population_has_the_catalogue_of_the_export(visit):
    finished = simulate(write_shop(items=200), QUICK, rounds=1, preset="popularity", name="loop")
    never = sum(finished.exposure()["shown"] == 0)
    assert never > finished.settings.transmit["retrieve"]["count"]
    with visit("harp.db") as page:
        page.goto("/population?run=loop")
        expect(page.get_by_role("link", name="Never on a slate")).to_contain_text(str(never))


def test_groups_are_picked_and_listed_with_all_their_seeds(visit, movies):
    for preset in ("random", "itemknn"):
        sweep(movies, {"seed": [1, 2, 3]}, preset=preset, name=preset)
    found, one = (
        compare("random", "itemknn"),
        compare("random-random-seed2", "itemknn-itemknn-seed2"),
    )
    assert found.only_b != one.only_b
    with visit("harp.db") as page:
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("#verdict")).to_have_text(found.verdict)
        expect(page.locator("strong.hit")).to_have_text(str(found.only_b))
        repaired = page.get_by_role("link", name="Repaired").locator("small")
        expect(repaired).to_have_text(str(found.only_b))
        page.get_by_role("link", name="Seed 2", exact=True).click()
        expect(repaired).to_have_text(str(one.only_b))
        page.locator("h1").get_by_role("link", name="itemknn-itemknn").click()
        expect(page.locator("tbody tr")).to_have_count(3)


def early(user, world, count):
    items = sorted(item.id for item in world.agents("item"))
    return items[:: 1 if world.exposure else -1]


def test_a_user_opens_at_the_round_that_changed(visit):
    first = simulate(
        write_shop(), {**QUICK, "loop.pickiness": 0.999}, rounds=2, recommender=early, name="a"
    )
    plain = lambda user, world, count: sorted(item.id for item in world.agents("item"))  # noqa: E731
    swap(first, {"recommender": plain}, name="b")
    with visit("harp.db") as page:
        page.goto("/compare?a=a&b=b")
        page.get_by_placeholder("Go to user…").fill("u1")
        page.keyboard.press("Enter")
        expect(page.locator("#round")).to_have_text("Round 1")
        expect(page.get_by_text("The rankings differ")).to_be_visible()
        page.get_by_role("link", name="Round 2").click()
        expect(page.locator("#round")).to_have_text("Round 2")


def test_progress_counts_users_who_began_while_items_were_building(visit, movies):
    def stop(progress):
        if progress.name == "warm-up" and progress.done >= 8:
            raise Stopped("Enough.")

    with StandIn(latency=0.05) as server, pytest.raises(Stopped):
        run(movies, server.settings, name="cut", watch=stop, concurrency=4)
    (cut,) = list_runs()
    with visit("harp.db") as page:
        assert cut.record.phases_done == 0
        ranked = len(cut.results(warmup=True))
        expect(page.get_by_text(f"{ranked} of 120 turns; at warm-up")).to_be_visible()


def test_what_is_picked_or_open_stays_so(visit):
    for name in "abc":
        run(write_shop(), users=["u1"], name=name)
    with visit("harp.db") as page:
        picker = page.get_by_label("Run B")
        picker.select_option("a")
        page.locator("h1").click()
        with Store("harp.db") as store:
            store.runs.update(store.runs.get("b").id, status="stopped")
        expect(page.get_by_text("stopped")).to_be_visible()
        expect(picker).to_have_value("a")

        page.goto("/user?run=a&id=u1")
        arrow = page.locator("details.arrow").first
        arrow.locator("summary").first.click()
        page.wait_for_function("history.state !== null")
        page.goto("/run?run=a")
        page.go_back()
        expect(arrow).to_have_attribute("open", "")


def test_a_small_difference_has_enough_digits(visit):
    def tiny(slates, world):
        return 0.00008 * len(slates[0].items)

    settings = {**QUICK, "loop.measures": tiny}
    first = simulate(write_shop(), settings, rounds=1, preset="random", name="a")
    swap(first, {"loop.slate": 6}, name="b")
    with visit("harp.db") as page:
        page.goto("/compare?a=a&b=b")
        expect(page.locator("#figures tr", has_text="Tiny")).to_contain_text("+0.00008")
