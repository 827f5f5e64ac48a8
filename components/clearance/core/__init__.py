"""What every domain shares: findings, config, YAML, HTTP and the check resource."""
