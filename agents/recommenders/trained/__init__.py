"""Models that are trained with PyTorch. `fitters` and `settings` can be imported without it."""
