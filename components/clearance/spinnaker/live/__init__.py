"""The checks that open connections, each with the account's own credentials."""
