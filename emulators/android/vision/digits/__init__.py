"""Reading numbers off a HUD, from a few labelled samples."""
