"""The C core. Private: use the names that gputest itself exports."""
