"""A name, or a user's code, becomes a learner."""
