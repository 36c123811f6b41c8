"""Work that needs no broker: playing, recording, cloning, exporting and comparing policies."""
