"""The Pulumi side: the components' base, the writer and the dynamic resources."""
