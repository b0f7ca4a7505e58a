"""Words that say nothing about an item or a taste."""

_STOP = """
a about after all also am an and any are around as at be been but by can chose chosen could do for
from get good great had has have her him his how i if im in into is it its just lately like likes
looking me more most much my need new no not of on one or our out please quite really she similar so
some someone something suits taste than that the their them then there these they this those to too
up us user very want was we went were what when where which while who will with would you your book
film item movie product thing
"""
_VAGUE = """
above across again against almost along already although always among another anyone anything away
back became because become before behind being below between both cannot come day did does doing
done dont down during each either else enough even ever every everything few find first found four
give go goes going got having he here hers herself himself however inside instead isnt itself keep
know last let made make making many may might must never next nor nothing now off often once only
onto other over own per put rather same second see several shall should since soon still such take
though three through time together toward two under until upon use used using via way well whether
whom whose why within without year yet yourself amazing available best better big easily easy
edition excellent extra feature full help high ideal include included including large little long
look medium nice offer original perfect provide quality set size small special standard top unique
vol volume assorted black blue box brown color count ct gray green grey inch lb mm ounce oz pack pcs
bundle combo compatible kit plus pro replacement roll series stick supply value glossy matte zero
piece pink pk purple red white yellow das del der des die ein las les los und une
"""

STOP_WORDS = _STOP.split()
"""Left out wherever text is compared."""
VAGUE_WORDS = _VAGUE.split()
"""A request may turn on one of these ("red", "large"), but none is a topic."""
