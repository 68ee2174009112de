"""The proxy: it forwards an application's model calls untouched, and puts a sample of them to a model candidate."""
