"""Every credential of a cluster, a fleet or a stack, and the stack that would manage them."""
