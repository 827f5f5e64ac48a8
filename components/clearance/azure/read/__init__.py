"""Other projects' objects, as plain values."""
