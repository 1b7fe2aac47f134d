"""The one intermediate representation: typed, structured SSA."""
