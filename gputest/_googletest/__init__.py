"""GoogleTest's cases as pytest items."""
