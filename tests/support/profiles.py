from hypothesis import strategies as st

from harp.protocols import ItemProfile, Quality, UserProfile


def profiles_of(phrases):
    """Strategies for users' and items' profiles, from one for their lists of phrases."""
    quality = st.none() | st.sampled_from(Quality)
    users = st.builds(
        UserProfile,
        primary_interests=phrases,
        secondary_interests=phrases,
        quality_bar=quality,
        context=phrases,
        city_preference=phrases,
        behavior_pattern=phrases,
    )
    items = st.builds(
        ItemProfile,
        serves=phrases,
        quality_signal=quality,
        context=phrases,
        audience=phrases,
        city=phrases.map(lambda each: "".join(each[:1])),
    )
    return users, items
