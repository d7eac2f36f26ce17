"""What earlier runs in a repository teach later ones: the store, and the rules that need no model."""
