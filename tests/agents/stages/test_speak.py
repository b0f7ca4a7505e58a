from harp.agents.stages import BoastfulSpeaker
from harp.experiments import run
from harp.protocols import Pitch, Weighed
from tests.support.builders import payloads


def pitches(finished):
    return payloads([m for m in finished.trace("u1") if m.round == 2], Pitch)


def test_a_tailored_item_leads_with_what_suits_the_asker_and_claims_nothing_new(movies):
    plain, tailored = (
        run(movies, {"transmit.speak": speak}, users=["u1"]) for speak in ("plain", "tailored")
    )
    interests = set(payloads(tailored.trace("u1"), Weighed)[-1].profile.interests)
    suiting = [p for p in pitches(tailored) if interests & {c.lower() for c in p.card.categories}]
    assert suiting
    assert all(p.card.categories[0].lower() in interests and "For you" in p.text for p in suiting)
    for before, after in zip(pitches(plain), pitches(tailored), strict=True):
        assert sorted(before.card.categories) == sorted(after.card.categories)


def test_only_the_keyed_share_boasts(movies):
    settings = {"transmit.speak": "boastful", "transmit.speak.share": 0.5}
    plain, boastful = run(movies, users=["u1"]), run(movies, settings, users=["u1"])
    speaker, seed = BoastfulSpeaker(share=0.5), plain.settings.seed
    assert 0 < sum(speaker.boasts(seed, each.sender) for each in pitches(plain)) < 10
    for before, after in zip(pitches(plain), pitches(boastful), strict=True):
        claimed = 5 * max(1, before.card.count)
        assert after.card.count == (
            claimed if speaker.boasts(seed, after.sender) else before.card.count
        )
