"""The model relay: a sandboxed candidate reaches its model through the service, and holds no key.

Nothing listens for it. For each connection the child makes a pair of sockets, and hands one end to the service.
"""
