"""The commands of `gputest.__main__`."""
