"""The cache, budget, prices and retries of model calls."""
