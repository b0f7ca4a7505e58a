"""The user's own recommender: a table, a function or an object, which scores or lists items."""
