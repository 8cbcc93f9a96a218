"""The fabmark command."""
