"""What the terminal shows. Reads state and changes nothing."""
