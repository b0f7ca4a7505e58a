"""The stages of harp-plus: items give evidence, and Sync learns how much each kind is worth."""
