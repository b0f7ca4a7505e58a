"""Models that are trained with PyTorch. Only `fitters` can be imported without it."""
