"""Running a population: the protocol, the phases, the barriers and the gateway."""
