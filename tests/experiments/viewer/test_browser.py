import re
import shutil
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harp.experiments import compare, export_page, mattered, open_run, run, swap
from harp.store import Store
from tests.support.stores import MARKUP, ODD_USER, USERS

expect.set_options(timeout=20_000)


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title))


def test_cases_are_filtered_sorted_and_searched(visit, many_runs):
    run = open_run("harp", many_runs)
    missed = [case.rank for case in run.results() if case.rank != 1]
    with visit(many_runs) as page:
        page.get_by_role("link", name="harp", exact=True).click()
        expect(card(page, "Hit@1").locator("strong")).to_have_text(f"{1 - len(missed) / USERS:.3f}")
        page.get_by_role("link", name=f"Miss {len(missed)}", exact=True).click()
        page.get_by_role("link", name="Rank", exact=True).click()
        ranks = page.locator("#cases td.n")
        expect(ranks).to_have_text([str(rank) for rank in sorted(missed)])
        page.reload()
        expect(ranks).to_have_count(len(missed))
        page.get_by_role("link", name=f"All {USERS}").click()
        page.get_by_role("searchbox").fill("b c&d")
        page.get_by_role("button", name="Search").click()
        expect(ranks).to_have_count(1)
        page.get_by_role("link", name=f"User {ODD_USER}").click()
        expect(page.locator("h1")).to_have_text(f"User {ODD_USER}")


def test_a_users_page_leads_back_to_feedback_and_on_to_an_item(visit, many_runs):
    run = open_run("harp", many_runs)
    case = next(each for each in run.results() if each.user == "u1")
    weighed = run.trace("u1", kind="Weighed")[-1].payload
    with visit(many_runs) as page:
        page.goto("/user?run=harp&id=u1")
        expect(page.locator(".target .rank")).to_have_text(str(case.rank))
        expect(page.locator(".target")).to_contain_text(MARKUP)
        expect(page.locator(".graph .kept")).to_have_count(len(weighed.kept))
        expect(page.locator(".edges tbody tr")).to_have_count(len(weighed.weights))
        expect(card(page, "Profile, before and after")).to_contain_text("Critic")
        for stage in ("build", "transmit", "understand", "sync"):
            expect(page.locator(f".arrow.{stage}").first).to_be_visible()
        page.get_by_role("link", name="Why this ranking?").click()
        for step in ("Facets", "Offer", "Write", "Outcome"):
            causes = card(page, "Where it came from")
            causes.get_by_role("link", name=re.compile(f"^{step} ")).first.click()
            expect(page.locator("h1")).to_contain_text(step)
        card(page, "Payload").get_by_role("link").first.click()
        expect(card(page, "Profile")).to_contain_text("categories")
        expect(card(page, "Memory")).to_contain_text("Written by user")


def test_the_keyboard_reaches_a_model_call(visit, many_runs):
    (reference,) = open_run("chat", many_runs).trace("u2", kind="Ranking")[0].calls

    def tab_to(selector, words):
        is_there = (
            "([s, w]) => (e => e.matches(s) && e.textContent.includes(w))(document.activeElement)"
        )
        for _ in range(300):
            page.keyboard.press("Tab")
            if page.evaluate(is_there, [selector, words]):
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reached {words}")

    with visit(many_runs) as page:
        tab_to("td a", "chat")
        page.wait_for_url("**/run?run=chat")
        page.keyboard.press("/")
        expect(page.get_by_role("searchbox")).to_be_focused()
        tab_to("td a", "User u2")
        page.wait_for_url("**/user?*")
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        expect(page.locator(".arrow > summary").first).to_be_focused()
        tab_to(".arrow > summary", "Ranking")
        call = open_run("chat", many_runs).call(reference.id)
        expect(page.locator(".arrow[open] pre")).to_have_text([call.prompt, call.reply])
        assert MARKUP in call.prompt


def test_two_runs_stand_side_by_side(visit, many_runs):
    found = compare("popularity", "harp", store=many_runs)
    with visit(many_runs) as page:
        page.get_by_label("Run A").select_option("popularity")
        page.get_by_label("Run B").select_option("harp")
        page.get_by_role("button", name="Compare").click()
        expect(card(page, "Repaired").locator("strong")).to_have_text(str(found.only_b))
        page.get_by_role("link", name=f"User {found.repaired[0]}", exact=True).click()
        expect(card(page, "Where they part")).to_contain_text("kept")
        expect(card(page, "Ranking").last.locator(".target .rank")).to_have_text("1")


@pytest.mark.slow
def test_other_shapes_of_run(visit, many_runs):
    with visit(many_runs) as page:
        page.get_by_role("link", name="halfway").click()
        expect(page.locator(".notice")).to_contain_text("out of ideas")
        expect(page.locator(".notice")).to_contain_text("harp resume halfway")
        page.goto("/run?run=refused")
        page.get_by_role("link", name="Failed 3").click()
        page.get_by_role("link", name="User u1").click()
        expect(card(page, "Ranking")).to_contain_text(f"no luck {MARKUP}\\x1b[2J")
        page.goto("/run?run=plus")
        expect(card(page, "Fitted weights").locator("tbody tr").first).to_be_visible()
        page.get_by_role("link", name="User u1", exact=True).click()
        page.locator(".fit > summary").click()
        expect(page.locator(".fit").get_by_role("cell", name="popularity").first).to_be_visible()
        page.locator(".evidence > summary").first.click()
        expect(page.locator(".evidence[open]")).to_contain_text("popularity")


def test_a_closed_loop_is_followed_round_by_round(visit, many_runs):
    offers = [each for each in open_run("loop", many_runs).export() if each["user"] == "u1"]
    taken = sum(bool(each["accepted"]) for each in offers)
    with visit(many_runs) as page:
        page.goto("/run?run=loop")
        expect(card(page, "Gini").locator("circle")).to_have_count(6)
        expect(page.get_by_role("row", name="User u1")).to_contain_text(f"{taken} of 6")
        page.get_by_role("link", name="User u1").click()
        slate = card(page, "Slate").locator("> ol b a")
        expect(slate).to_contain_text([f" {item} (" for item in offers[-1]["slate"]])
        headings = page.locator(".sequence h3", has_text="offer")
        expect(headings).to_contain_text([f"Round {number}:" for number in range(2, 7)])
        page.get_by_role("link", name="Earlier rounds").click()
        expect(page.locator("[aria-current]")).to_contain_text("Round 1")
        expect(page.locator(".sequence h3", has_text="warm-up")).to_be_visible()


def test_a_live_run_is_followed_through_a_failed_poll_and_a_resume(visit, many_runs, tmp_path):
    shutil.copy(many_runs, tmp_path / "harp.db")
    with Store("harp.db") as store, visit("harp.db", allowed="Failed to load resource") as page:

        def after_a_poll(locator, words):
            page.clock.run_for(2000)
            expect(locator).to_contain_text(words)

        page.clock.install()
        record, notice = store.runs.get("halfway"), page.locator(".notice")
        page.goto("/run?run=halfway")
        page.get_by_text("Settings", exact=True).click()
        with store.runs.holding(record):  # it is resumed
            store.runs.update(record.id, status="running", phases_done=0)
            after_a_poll(notice, "3 of 9 turns; at warm-up")  # which began beside the items
            page.route("**/version*", lambda route: route.abort())
            after_a_poll(page.locator(".stale:visible"), "does not answer")
            page.unroute("**/version*")
            store.runs.update(record.id, phases_done=2)
            after_a_poll(notice, "at reflect")
            expect(page.locator(".stale:visible")).to_have_count(0)
        after_a_poll(page.locator("h1"), "stopped")
        expect(page.locator(".settings")).to_be_visible()
        page.goto("/user?run=halfway&id=u1")
        store.runs.update(record.id, seconds=99)
        after_a_poll(page.locator(".stale:visible"), "has changed")
        page.goto("/")
        run(open_run("harp").dataset(), preset="random", users=2, name="brand-new")
        after_a_poll(page.locator("#runs"), "brand-new")


@pytest.mark.slow
def test_the_population_a_spread_and_a_replay(visit, many_runs, tmp_path):
    shutil.copy(many_runs, tmp_path / "harp.db")
    finished = open_run("harp")
    loudest, missed = finished.heard()[0], next(r for r in finished.results() if r.rank != 1)
    with visit("harp.db") as page:
        page.goto("/run?run=harp")
        page.get_by_role("link", name="The population").click()
        expect(card(page, "Most heard").locator("td.n").first).to_have_text(str(loudest.kept))
        expect(page.get_by_role("row", name="environment → user").first).to_contain_text(str(USERS))
        page.get_by_role("link", name="Never first").click()
        expect(card(page, "Exposure by item")).to_contain_text(MARKUP)
        page.goto(f"/user?run=harp&id=User {quote(missed.user)}")
        shares = [float(each) for each in page.locator(".share").all_inner_texts()]
        assert sum(shares) == pytest.approx(
            missed.scores[0] - missed.scores[missed.rank - 1], abs=5e-4
        )
        expect(card(page, "Who mattered")).to_contain_text("--neighbours-of")
        found = mattered("harp", missed.user)
        page.reload()
        expect(page.locator(".mattered tbody tr")).to_have_count(len(found))
        note = max(finished.trace(missed.user, kind="Write"), key=lambda m: len(finished.spread(m)))
        page.goto(f"/message?run=harp&id={quote(note.id)}")
        page.get_by_role("link", name="How far did it go?").click()
        expect(page.locator("#steps tbody tr")).to_have_count(len(finished.spread(note)))
        expect(page.locator(".cascade circle.ranked").first).to_be_visible()
        expect(page.locator(".replay")).to_contain_text("harp swap harp --without")
        swap("harp", without=note.id)
        page.reload()
        page.get_by_role("link", name="See the replay without it").click()
        expect(page.locator("#changed-rankings")).to_be_visible()


def test_no_page_is_wider_than_a_phone(visit, many_runs):
    ranking = open_run("harp", many_runs).trace("u1", kind="Ranking")[-1]
    with visit(many_runs, viewport={"width": 375, "height": 700}, color_scheme="dark") as page:
        for address in (
            *("/", "/run?run=plus", "/run?run=loop", "/user?run=harp&id=u1", "/item?run=harp&id=1"),
            *("/compare?a=harp&b=popularity", "/parting?a=harp&b=ungated&id=u1"),
            *("/population?run=loop", f"/spread?run=harp&id={ranking.parents[-1]}"),
            f"/message?run=harp&id={ranking.id}",
        ):
            page.goto(address)
            assert page.evaluate("document.documentElement.scrollWidth") == 375, address


def test_an_export_stands_alone(visit, many_runs, tmp_path):
    file = export_page("harp", ["u1", ODD_USER], tmp_path / "two.html", store=many_runs)
    with visit(tmp_path / "absent.db") as page:
        expect(page.locator("h1").last).to_have_text("No runs yet")
        page.goto(file.as_uri())
        expect(page.locator("article")).to_have_count(2)
        expect(page.locator(".card").first).to_have_css("border-radius", "12px")
        dangling = "as => as.filter(a => !document.getElementById(a.getAttribute('href').slice(1)))"
        assert page.eval_on_selector_all("a", dangling) == []
        page.get_by_role("link", name="Why this ranking?").last.click()
        expect(page.locator(":target")).to_be_visible()
        expect(page.locator(":target")).to_contain_text("placings")


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.slow
def test_a_visit_is_told_step_by_step_in_an_environment_of_ones_own(visit, many_runs, width):
    events = [
        e for e in open_run("fair", many_runs).events() if (e.agent, e.round) == ("user:u1", 3)
    ]
    second = [e.item for e in events if (e.kind, e.step) == ("shown", 2)]
    with visit(many_runs, viewport={"width": width, "height": 800}) as page:
        page.goto("/user?run=fair&id=u1")
        steps = page.locator(".visit > li")
        expect(steps).to_have_count(3)
        expect(steps.nth(0)).to_contain_text(f"says: “Surprise me {MARKUP}”")
        expect(steps.nth(1)).to_contain_text(f"The barker bob says: Roll up {MARKUP}")
        expect(steps.nth(1)).to_contain_text(f"takes Tonic {MARKUP}, on a tip from barker bob")
        expect(steps.nth(2)).to_contain_text(f"haggled (stall: second{MARKUP}; price: 1.5)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("link", name="See its ranking").click()
        offered = card(page, "Slate at step 2").locator(".ranking").first.locator("b a")
        assert [a.get_attribute("href").rpartition("=")[2] for a in offered.all()][:3] == [
            item.id for item in second
        ]
        steps.nth(1).get_by_role("link", name="barker bob").first.click()
        expect(card(page, "What it did")).to_contain_text("Why: It cures all.")
        card(page, "What it did").get_by_role("link", name="Tonic").first.click()
        page.get_by_role("link", name="Who saw it and took it").click()
        page.get_by_role("link", name="took 3").click()
        expect(page.locator(".events tbody tr")).to_have_count(3)
        page.goto("/population?run=fair")
        card(page, "Other agents").get_by_role("link", name="barker bob").click()
        page.goto("/run?run=fair")
        expect(card(page, "In odd rounds").locator("circle")).to_have_count(2)
