import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harp.agents.domains import Domain, load_domain
from harp.agents.domains.lexicon import Lexicon
from harp.graph.text.phrases import words
from harp.protocols import InputError, Item

WITH_LEXICONS = ("books", "local", "movies", "products")


def phrases(found):
    return [(each.channel, each.phrase) for each in found]


def in_text(domain, text):
    return [each.phrase for each in domain.scan(Item(id="x"), [text, text])]


@pytest.mark.parametrize("name", WITH_LEXICONS)
def test_a_shipped_lexicon_has_hundreds_of_phrases_and_each_can_be_found(name):
    domain = load_domain(name)
    listed = [pair for channel in domain.lexicon.values() for pair in channel.items()]
    assert len(listed) >= 200
    assert set(domain.lexicon) == {"preference", "context", "audience"}
    hidden = [
        wording
        for phrase, others in listed
        for wording in (phrase, *others)
        if in_text(domain, wording) != [phrase]
    ]
    assert hidden == []


def test_a_business_is_routed_as_the_paper_routes_yelp():
    attributes = {"city": ("Tampa",), "amenities": ("delivery",), "good_for": ("kids",)}
    item = Item(id="x", categories=("Restaurants", "Thai"), attributes=attributes)
    assert phrases(load_domain("local").route(item)) == [
        ("preference", "thai"),
        ("context", "tampa"),
        ("context", "delivery"),
        ("audience", "kids"),
    ]


def test_a_film_gets_its_decade_and_its_genres_audience():
    item = Item(id="x", categories=("Romance", "IMAX"), attributes={"year": ("1997",)})
    assert set(phrases(load_domain("movies").route(item))) == {
        ("preference", "romance"),
        ("audience", "date night"),
        ("context", "imax"),
        ("context", "1990s"),
    }


def test_the_longest_match_wins_and_a_denied_one_does_not_count():
    books, local = load_domain("books"), load_domain("local")
    assert in_text(books, "A COZY MYSTERY with dragons") == ["cozy mystery", "dragons"]
    assert in_text(local, "Not good for kids, but the pho is") == ["vietnamese"]


SHOP = [
    Item(id="1", title="Brass trumpet mute, small"),
    Item(id="2", title="The copper trumpet mutes"),
    Item(id="3", title="Violin rosin", description="For any bow."),
    Item(id="4", title="Cello rosin, small"),
    Item(id="5", title="Violin case", categories=("Cases",)),
]


def test_the_fallback_finds_what_items_share():
    domain = load_domain("catalogue", SHOP)
    assert [domain.card(item).categories for item in SHOP] == [
        ("trumpet mute",),
        ("trumpet mute",),
        ("rosin",),
        ("rosin",),
        ("cases",),
    ]
    assert [found.source for found in domain.scan(SHOP[2])] == ["catalogue phrase in title"]


def test_a_card_says_nothing_that_the_profile_will_lack():
    domain = load_domain("products", SHOP)
    reviews = ["Came with pens, glue, a stapler, a ruler and scissors"] * 2
    profile = {found.phrase for found in domain.scan(SHOP[0], reviews)}
    assert {"trumpet mute"} == set(domain.card(SHOP[0]).categories) < profile


@pytest.mark.parametrize(
    ("item", "reviews", "expected"),
    [
        ({"title": "Soho Sushi"}, [], ["sushi"]),
        ({"description": "Near an Italian market."}, [], []),
        ({"description": "Italian fare. Try the risotto."}, [], ["italian"]),
        ({}, ["By the Italian Market, as Italian as it gets", "Fine"], []),
        ({}, ["Good pho", "The banh mi!", "Fine"], ["vietnamese"]),
        ({}, ["Good pho", "The banh mi!", *["Fine"] * 20], []),
        ({"description": "Pho, mostly."}, ["Good pho"], ["vietnamese"]),
    ],
)
def test_a_phrase_needs_the_title_or_more_than_a_passing_mention(item, reviews, expected):
    found = load_domain("local").scan(Item(id="x", **item), reviews)
    assert [each.phrase for each in found] == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Desk Calendar, Monthly", ("calendars",)),
        ("Toner for Laser Printers", ("toner",)),
        ("Staples Paper Clips", ("paper clips",)),
        ("Pens and Pencils", ("pens", "pencils")),
    ],
)
def test_a_product_is_not_what_its_title_only_mentions(title, expected):
    item = Item(id="x", title=title, description="Plush toys love it. Plush toys!")
    assert load_domain("products").card(item).categories == expected


def test_derived_phrases_are_nouns_and_never_a_makers_name():
    listed = [
        ("Hearst", "Hearst Durable Stretch Wrap, approx. 20 in"),
        ("Hearst", "Durable Door Stop by Hearst"),
        ("Hearst", "Hearst Door Stop Maxo"),
        ("Hearst", "Hearst Stretch Wrap Maxo"),
        ("Orno", "Orno Stretch Wrap Durable, approx. 9 in"),
        ("Orno", "Durable Door Stop (you're safe)"),
    ]
    items = [Item(id=t, title=t, attributes={"brand": (brand,)}) for brand, t in listed]
    found = [load_domain("catalogue", items).card(item).categories for item in items]
    wrap, stop = ("stretch wrap",), ("door stop",)
    assert found == [wrap, stop, stop, wrap, wrap, stop]


def test_a_books_topics_are_what_its_description_dwells_on_and_not_its_name():
    about = "A year of beekeeping, with Dufrain. On beekeeping, with Dufrain."
    items = [Item(id=str(n), title="The Thief", description=about) for n in range(2)]
    items.append(Item(id="2", title="The Thief", description="Once it mentions beekeeping."))
    items.append(Item(id="3"))
    domain = load_domain("books", items)
    assert [domain.card(item).categories for item in items[1:3]] == [("beekeeping",), ()]


def test_a_category_that_every_item_has_says_nothing():
    items = [Item(id=str(n), categories=("Music", f"Style {n % 3}")) for n in range(30)]
    assert load_domain("catalogue", items).card(items[0]).categories == ("style 0",)


def test_a_users_domain_can_extend_a_shipped_one(tmp_path):
    path = tmp_path / "teas.toml"
    path.write_text(
        'extends = "local"\n[fields]\n"Growing Region" = "context"\n'
        '[lexicon.preference]\n"thé vert" = ["matcha"]\ncoffee = ["mocha"]',
        "utf-16",
    )
    domain = load_domain(path)
    assert domain.name == "teas"
    assert in_text(domain, "Matcha, sushi, a mocha") == ["thé vert", "sushi", "coffee"]
    assert in_text(domain, "espresso") == ["coffee"]
    item = Item(id="x", attributes={"growing_region": ("Uji",)})
    assert phrases(domain.route(item)) == [("context", "uji")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[lexicn.preference]", "Did you mean 'lexicon'"),
        ('[fields]\ncity = "place"', r"fields\.city.*'context'"),
        ('[lexicon.context]\ntea = "chai"', r"lexicon\.context\.tea.*a list"),
        ("[lexicon.context]\ngreen tea = []", "line 2"),
        ('extends = "movie"', "Did you mean 'movies'"),
    ],
)
def test_a_mistake_in_a_domain_is_located(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_domain(tmp_path / "mine.toml")


def test_an_unknown_domain_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'books'"):
        load_domain("book")


@settings(derandomize=True, database=None, max_examples=100)
@given(st.lists(st.sampled_from(["green", "Tea", "teas", "pot", "and"]), max_size=10))
def test_a_phrase_is_found_exactly_when_its_words_are_in_the_text(text):
    domain = Domain(name="teas", lexicon={"preference": {"green tea": (), "pot": ()}})
    spaced = f" {' '.join(words(' '.join(text)))} "
    expected = {phrase for phrase in ("green tea", "pot") if f" {phrase} " in spaced}
    assert set(in_text(domain, " ".join(text))) == expected


@given(st.lists(st.sampled_from(["Ice", "creams", "don't", "NOT", "7", *" .,(_'-\n\t"])))
def test_ascii_text_is_scanned_as_any_other(pieces):
    lexicon, text = Lexicon({"preference": {"ice": (), "ice cream": ()}}), " ".join(pieces)
    for each in (text, "".join(pieces)):
        assert list(lexicon.scan(each)) == list(lexicon.scan(f"{each} é"))
