"""What carries out an environment's rules: the loop, its rounds and the sessions of its visits."""
