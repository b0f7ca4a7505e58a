"""Writes orders.csv, the made-up invoices of a tea shop, for trying HARP with no data at hand.

    python examples/sample_orders.py

Each customer keeps mostly to one kind of tea and one origin, and often buys an item again.
"""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

KINDS = ("Black", "Green", "Oolong", "Herbal", "White")
ORIGINS = ("Assam", "Kenya", "Fujian", "Uji")
STYLES = ("loose", "bagged", "smoked", "scented", "aged", "iced")
COLUMNS = ["order_id", "date", "customer_id", "country"]
COLUMNS += ["item_id", "title", "categories", "price", "quantity"]

luck = random.Random(1)
teas = [(kind, origin, style) for kind in KINDS for origin in ORIGINS for style in STYLES]
prices = [round(luck.uniform(3, 12), 2) for _ in teas]
fame = [luck.paretovariate(2) for _ in teas]
lines = []
for customer in range(80):
    kind, origin = luck.choice(KINDS), luck.choice(ORIGINS)
    country = luck.choice(["UK", "UK", "France"])
    liking = [
        known * (12 if tea[0] == kind else 1) * (4 if tea[1] == origin else 1)
        for tea, known in zip(teas, fame, strict=True)
    ]
    for order, hour in enumerate(sorted(luck.sample(range(120 * 24), luck.randint(4, 8)))):
        date = datetime(2025, 1, 1) + timedelta(hours=hour)
        for tea in dict.fromkeys(luck.choices(range(len(teas)), liking, k=luck.randint(1, 4))):
            who = f"{customer}-{order}", date, customer, country
            what = f"T{tea}", "{} tea, {}, {}".format(*teas[tea]), "|".join(teas[tea])
            lines.append((*who, *what, prices[tea], luck.randint(1, 3)))

with Path("orders.csv").open("w", newline="") as file:
    csv.writer(file).writerows([COLUMNS, *sorted(lines, key=lambda line: line[1])])
