"""Game profiles as roles pass them on, and the ones that ship with rollcast."""
