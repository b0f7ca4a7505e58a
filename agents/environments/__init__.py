"""The shipped environments. Each uses only what an environment of your own could."""
