"""Encoders: from an observation's arrays to features."""
