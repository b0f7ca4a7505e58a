"""The closed loop: a recommender offers, simulated users choose, and the graph grows."""
