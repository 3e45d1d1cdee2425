"""Runs the command line in a child process, so that a crash or a full GPU cannot take the scene with it."""
