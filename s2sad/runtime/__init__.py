"""What generated modules call. `emit.support` copies the source of what each one needs."""
