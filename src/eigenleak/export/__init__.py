"""Write what may leave a secure facility."""
