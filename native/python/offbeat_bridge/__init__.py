"""Runs a user's environment or hook for the `offbeat` command, which carries these files inside it."""
