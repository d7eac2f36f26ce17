"""What tree-sitter can tell about a source tree."""
