from harp.agents.domains import Domain
from harp.graph.world import GraphWorld
from harp.protocols import Address, Interaction, Note

ANN, BOB, FILM, BOOK = Address.user("ann"), Address.user("bob"), *map(Address.item, "fb")


def test_what_is_made_of_an_items_state_lasts_until_that_changes():
    world, made = GraphWorld({}, Domain(name="none"), seed=1), []
    world.join([Interaction(ANN, FILM), Interaction(ANN, BOOK)], round=0)

    def phase():
        made.clear()
        remembered = world.remembering(world, made.append)
        for agent in (FILM, BOOK):
            assert remembered[agent] is None
        return made

    assert phase() == [FILM, BOOK]
    assert phase() == []
    world.join([Interaction(BOB, FILM)], round=1)
    assert phase() == [FILM]
    world.publish({}, {BOOK: (Note(text="Liked.", author=ANN, round=1, message="1/user:ann/0"),)})
    assert phase() == [BOOK]
