"""What a program takes from outside, and the tests that a later call still fits it."""
