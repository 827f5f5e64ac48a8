"""What each command accepts. A command imports its work when it runs, so that `--help` is instant."""
