"""The baselines: classic, trained, and other papers' agents. Each is made of ordinary stages."""
