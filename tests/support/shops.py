"""Made-up invoices, and a made-up panel whose households choose among brands by a known logit."""

import numpy as np
import pandas as pd

BRANDS = {"oak": 4.0, "elm": 5.0, "ash": 6.0}
"""With their usual prices."""
FIRST_DAY = pd.Timestamp("2024-01-01")


def invoices(customers=30, items=20, weeks=8, seed=0):
    """Each customer orders about every other week, mostly from a few favourites."""
    draw, rows = np.random.default_rng(seed), []
    for customer in range(customers):
        taste = draw.dirichlet(np.full(items, 0.3)) + 0.002
        for day in np.flatnonzero(draw.random(7 * weeks) < 0.08):
            when, number = FIRST_DAY + pd.Timedelta(days=day), f"{day:03}{customer:03}"
            basket = draw.choice(items, draw.integers(2, 5), replace=False, p=taste / taste.sum())
            country = "France" if customer % 3 else "Norway"
            for i in basket:
                line = f"s{i}", f"Blue mug {i}", draw.integers(1, 5), when, 1.25 + i / 2
                rows.append((number, *line, f"c{customer}", country))
    columns = "InvoiceNo StockCode Description Quantity InvoiceDate UnitPrice CustomerID Country"
    return pd.DataFrame(rows, columns=columns.split())


def panel(slope=0.8, households=60, trips=12, nothing=None, wobble=0.8, seed=0):
    """`nothing` is the utility of buying no brand, where that may happen."""
    draw, rows, usual = np.random.default_rng(seed), [], np.array(list(BRANDS.values()))
    for household in range(households):
        bought = np.zeros(len(BRANDS))
        for trip in range(1, trips + 1):
            prices = np.round(usual + wobble * draw.uniform(-1, 1, len(usual)), 2)
            utilities = np.log(bought + 0.5) - slope * (prices - usual)
            options = np.append(utilities, -np.inf if nothing is None else nothing)
            choice = np.arange(len(usual)) == np.argmax(options + draw.gumbel(size=len(options)))
            bought += choice
            lines = zip(BRANDS, prices, choice.astype(int), strict=True)
            rows += [(f"h{household}", trip, trip, *line) for line in lines]
    columns = ["user_id", "timestamp", "impression_id", "item_id", "price", "label"]
    return pd.DataFrame(rows, columns=columns)


def two_teas(customers=40, weeks=6, seed=0):
    """Each week, each customer buys one packet of either of two teas, which both cost 10."""
    draw = np.random.default_rng(seed)
    rows = [
        (f"c{customer}", f"tea{draw.integers(2)}", FIRST_DAY + pd.Timedelta(weeks=week), 10.0)
        for customer in range(customers)
        for week in range(weeks)
    ]
    return pd.DataFrame(rows, columns=["customer", "sku", "date", "price"])
