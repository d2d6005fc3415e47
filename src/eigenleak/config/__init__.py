"""The typed, frozen models of the YAML files."""
