"""The wording of the core's findings."""
