"""Pure decisions on the config and on what was read."""
