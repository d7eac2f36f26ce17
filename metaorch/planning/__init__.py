"""From a request to a valid plan."""
