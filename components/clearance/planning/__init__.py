"""The one pipeline, from a section's config to what is written and removed."""
