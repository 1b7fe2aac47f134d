"""Calls of derivatives, and the user's own say in them."""
