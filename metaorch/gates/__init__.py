"""One file a gate; each returns findings."""
