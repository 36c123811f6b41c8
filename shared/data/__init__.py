"""Spaces, and the forms that experience and weights take."""
