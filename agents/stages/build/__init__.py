"""Build: profiles of users and items."""
