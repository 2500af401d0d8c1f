"""The commands that configure and run a refresh."""
