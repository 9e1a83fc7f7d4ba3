"""Runs in which pytest-xdist has workers on other machines, or in other folders."""
