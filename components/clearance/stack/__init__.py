"""A whole stack: its file, its sections, and its checks without the engine."""
