"""Records, references and runs that reach a store from elsewhere than live traffic, and the way out again."""
