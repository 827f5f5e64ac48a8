"""Each format is a module with `render(inventory)`, imported only if it is asked for."""
