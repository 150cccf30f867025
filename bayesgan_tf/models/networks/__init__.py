"""Network builders. Each returns `(member, trunk)`, the first two arguments of an ensemble."""
