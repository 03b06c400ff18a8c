"""The domain model of a risk register, and its analyses."""
