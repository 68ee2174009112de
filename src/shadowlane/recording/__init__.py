"""Taking down what a run is given and what it does, without disturbing it."""
