"""fabmark tune: searching for the settings that make a benchmark fastest."""
