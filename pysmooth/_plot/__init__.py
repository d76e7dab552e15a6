"""What the pictures of all fits share."""
