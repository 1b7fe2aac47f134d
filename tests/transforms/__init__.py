"""The public interface: `grad`, its relatives and the checkers."""
