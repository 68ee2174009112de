"""Candidates in child processes.

The service starts a supervisor, and the supervisor starts the child, which runs the candidate. The supervisor is not
confined: it keeps the confining library out of the serving process, and clears up when the child or the service dies.
"""
