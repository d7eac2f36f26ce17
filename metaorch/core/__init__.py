"""Plans, events, state and scheduling, with no I/O, clock or randomness."""
