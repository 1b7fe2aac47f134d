"""The families into which primitives fall. A pass that treats a whole family alike asks for it."""

from enum import Enum, auto


class Family(Enum):
    OTHER = auto()

    IF = auto()
    FOR = auto()
    WHILE = auto()
    CALL = auto()

    SUM = auto()  # adds up its operands, each with one of the primitive's `signs`
    PRODUCT = auto()  # linear in each of its first two operands
    POWER = auto()
    ROOT = auto()  # goes as a root near some point, so that the slope there is undefined
    MAGNITUDE = auto()  # the absolute value
    EXTREME = auto()  # the larger or the smaller of two
    SIGN = auto()  # jumps where its last operand passes zero
    ROUNDING = auto()  # to a whole number
    WHOLE_DIVISION = auto()  # the whole part of a quotient, or what that leaves
    EQUALITY = auto()
    ORDERING = auto()
    LOGIC = auto()
    BITWISE = auto()

    COPY = auto()  # the entries of its first operand, each at the index to which it broadcasts
    REARRANGEMENT = auto()  # entries of its first operand, at other indexes
    REDUCTION = auto()
    LENGTH = auto()  # an integer that follows from shapes; it looks at no entry

    LIST = auto()
    CHECK = auto()  # raises unless something holds of its operands
    RANDOM = auto()
    MARKER = auto()  # only tells a derivative something; its results equal its first operands
