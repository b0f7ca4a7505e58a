"""What order a log has: a time, a finer column, an order or session, its rows', or none."""
