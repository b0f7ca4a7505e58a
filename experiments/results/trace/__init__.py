"""Reading the log: who told whom what, and why."""
