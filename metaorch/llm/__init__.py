"""Model calls, prices and prompts."""
