"""Lasso, ridge and elastic net."""
