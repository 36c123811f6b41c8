"""What a trainer is made of: an algorithm's parts, their state, and the loop that updates them."""
