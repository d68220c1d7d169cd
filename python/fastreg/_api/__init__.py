"""The public classes and functions, which join the layers."""
