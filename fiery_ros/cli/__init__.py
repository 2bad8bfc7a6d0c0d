"""The `fiery` command."""
