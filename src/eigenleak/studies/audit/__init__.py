"""Attack a model that someone else trained."""
