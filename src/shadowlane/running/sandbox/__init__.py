"""Candidates in child processes.

The service starts a warden, and the warden starts the guest, which runs the candidate. The warden is not confined: it
keeps the confining library out of the serving process, and clears up when the guest or the service dies.
"""
