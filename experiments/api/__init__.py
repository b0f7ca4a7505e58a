"""What a user calls: run, resume, simulate, recommend and prune."""
