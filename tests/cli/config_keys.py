from shadowlane.config.toml import keys_of


def every_key(kind, at=()):
    """The path of each table and value that a config file of this type may hold."""
    for key, inner in keys_of(kind).items():
        yield (*at, key)
        yield from every_key(inner, (*at, key))
