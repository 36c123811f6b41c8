"""Gymnasium and PettingZoo environments, behind one interface."""
