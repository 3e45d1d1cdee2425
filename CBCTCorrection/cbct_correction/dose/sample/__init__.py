"""A generated patient's export, for the demo and for trying the `dose` command."""
