from harp.agents.domains import Domain
from harp.graph.states import States
from harp.graph.world import GraphWorld
from harp.protocols import Address, Interaction, Item, ItemCard, ItemProfile, Note

ANN, BOB, FILM, BOOK = Address.user("ann"), Address.user("bob"), *map(Address.item, "fb")


def test_what_is_made_of_an_items_state_lasts_until_that_changes():
    world = GraphWorld({}, Domain(name="none"), seed=1)
    world.join([Interaction(ANN, FILM), Interaction(ANN, BOOK)], round=0)

    def phase():
        remembered = world.remembered(by=world)
        lost = [agent for agent in (FILM, BOOK) if agent not in remembered]
        remembered.update(dict.fromkeys(lost, "something"))
        return lost

    assert phase() == [FILM, BOOK]
    assert phase() == []
    world.join([Interaction(BOB, FILM)], round=1)
    assert phase() == [FILM]
    world.publish({}, {BOOK: (Note(text="Liked.", author=ANN, round=1, message="1/user:ann/0"),)})
    assert phase() == [BOOK]


def test_misses_are_read_together_and_what_is_in_use_stays(monkeypatch):
    monkeypatch.setattr("harp.graph.states.MOST_CACHED", 3)
    items, asked, states = [Address.item(id) for id in "abcde"], [], States()

    class Source:
        def profiles(self, agents):
            asked.append("".join(each.id for each in agents))
            return {each: ItemProfile(city=each.id) for each in agents}

    states.move_on(Source(), built=items, written=())
    states.fetch([*items[:3], ANN])
    assert [states.profile(Address.item(id)).city for id in "adaeab"] == list("adaeab")
    assert asked == ["abc", "d", "e", "b"]


def test_a_card_that_is_made_again_has_the_latest_count_and_listing(monkeypatch):
    monkeypatch.setattr("harp.graph.cards.MOST_CACHED", 1)
    film = Item(id="f", title="Heat", description="A  heist.", categories=("Crime",))
    world = GraphWorld({"f": film}, Domain(name="none"), seed=1)
    world.join([Interaction(ANN, FILM, rating=5), Interaction(ANN, BOOK)], round=0)
    first = ItemCard(title="Heat", categories=("crime",), blurb="A heist.", count=1)
    assert [world.card(item) for item in (FILM, BOOK, FILM)][::2] == [first, first]
    world.join([Interaction(BOB, FILM, rating=4)], round=1)
    assert world.card(FILM) == first.model_copy(update={"count": 2, "rating": 4.5})
    world.add_listings({"f": film.model_copy(update={"title": "Cold"})})
    assert world.card(FILM).title == "Cold"
