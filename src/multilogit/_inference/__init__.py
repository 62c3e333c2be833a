"""Maximum likelihood and the uncertainty of its estimates."""
