"""Roles, tools and the workers that use them."""
