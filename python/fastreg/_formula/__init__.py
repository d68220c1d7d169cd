"""A formula's text as terms. Nothing in it is ever executed."""
