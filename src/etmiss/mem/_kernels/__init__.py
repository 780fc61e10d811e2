"""What runs for each point of phase space, and the loops that choose the points."""
