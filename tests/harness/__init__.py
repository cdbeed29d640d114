"""Real PostgreSQL and Kitaru servers on loopback, for the demo, the tests and the benchmark."""
