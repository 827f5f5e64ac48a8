"""How the accounts reach clouddriver."""
