"""`make mutants`: how many small faults in the mapping its tests notice."""
