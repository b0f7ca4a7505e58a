"""The user's own code: each run gets it as it was written, whatever ran before."""
