"""Running a population: its phases, the driver and the executors."""
