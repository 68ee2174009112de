"""One module for each framework. The names in a module's `__all__` are public."""
