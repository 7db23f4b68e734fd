"""Proposing points. Nothing here is believed until `kkt` has checked it."""
