"""The one writer loop and the jobs that it starts."""
