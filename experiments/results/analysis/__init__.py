"""Questions about finished runs: comparisons, misses and slices."""
