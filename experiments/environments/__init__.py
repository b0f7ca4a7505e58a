"""Who sets the cases and gives the outcomes: replayed data, or a closed loop."""
