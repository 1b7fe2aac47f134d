"""The `s2sad` command."""
